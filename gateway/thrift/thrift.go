// Package thrift serves HBase's Thrift 1 interface as calls of the Go client.
// A connection's first bytes say which framing and protocol it speaks. It may
// stay idle for ever, and its calls are answered one at a time, in order.
package thrift

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/gateway/internal/backend"
	"github.com/stoa-db/stoa/internal/errs"
)

// Server is the gateway of one node.
type Server struct{ backend.Backend }

// New returns a server that is not yet serving.
func New(b backend.Backend) *Server { return &Server{b} }

// Serve answers on port until ctx ends.
func (s *Server) Serve(ctx context.Context, port net.Listener) error {
	return s.Door.Serve(ctx, port, func(ctx context.Context, conn *door.Conn) {
		w, err := s.newWire(ctx, conn)
		for err == nil {
			err = s.answer(w)
		}
	})
}

// call is one request on its way.
type call struct {
	*Server
	*wire
	request
}

func (c *call) table() *client.Table { return c.Client.Table(string(c.name)) }

// answer serves one call, and returns an error if no other can follow.
func (s *Server) answer(w *wire) error {
	defer w.release()
	name, sequence, err := w.begin()
	if err != nil {
		return err
	}
	c, m := &call{s, w, newRequest()}, methods[name]
	c.readStruct(func(id int16, kind thrift.TType) bool { return c.readParam(m.params, id, kind) })
	if err := w.end(); err != nil { // and nobody can say where the next call begins
		return errors.Join(err, w.refuse(name, sequence, thrift.PROTOCOL_ERROR, fmt.Sprintf("the call cannot be read: %v", err)))
	}
	var outcome result
	switch refusal := w.conn.Admit(name); {
	case refusal != nil:
		return errors.Join(refusal, w.refuse(name, sequence, thrift.UNKNOWN_APPLICATION_EXCEPTION, refusal.Error()))
	case m.handle == nil:
		return w.refuse(name, sequence, thrift.UNKNOWN_METHOD, fmt.Sprintf("Stoa serves HBase's Thrift 1, which has no method %.100q; check the client's interface", name))
	case c.mistake != nil:
		err = illegal{c.mistake}
	default:
		outcome, err = m.handle(c)
	}
	if err != nil {
		outcome = exception(err, m.throwsIllegal)
	}
	return w.send(name, thrift.REPLY, sequence, outcome)
}

// The fields of a reply that hold its exceptions.
const ioErrorField, illegalField, existsField = 1, 2, 3

// illegal is a mistake in the arguments, which is IllegalArgument if the method can throw that.
type illegal struct{ error }

func exception(err error, throwsIllegal bool) result {
	field := int16(ioErrorField)
	if _, is := errors.AsType[illegal](err); is && throwsIllegal {
		field = illegalField
	} else if errors.Is(err, client.ErrExists) {
		field = existsField
	}
	return func(w *wire) {
		w.structField(field, func() {
			if w.textField(1, err.Error()); field == ioErrorField {
				w.boolField(2, errs.Transient(err))
			}
		})
	}
}

// method is what a call takes, and what it does.
type method struct {
	handle        func(*call) (result, error)
	throwsIllegal bool
	params        []param // by field, from 1
}

func plain(handle func(*call) (result, error), params ...param) method {
	return method{handle, false, params}
}

func checked(handle func(*call) (result, error), params ...param) method {
	return method{handle, true, params}
}

var methods = map[string]method{
	"getTableNames":                   plain((*call).tableNames),
	"getTableNamesWithIsTableEnabled": plain((*call).tableStates),
	"getColumnDescriptors":            plain((*call).describeFamilies, table),
	"getTableRegions":                 plain((*call).tableRegions, table),
	"getRegionInfo":                   plain((*call).regionOf, row),
	"createTable":                     checked((*call).createTable, table, families),
	"deleteTable":                     plain((*call).deleteTable, table),
	"enableTable":                     plain((*call).enableTable, table),
	"disableTable":                    plain((*call).disableTable, table),
	"isTableEnabled":                  plain((*call).isEnabled, table),
	"compact":                         plain((*call).compact, table),
	"majorCompact":                    plain((*call).compact, table), // as in HBase
	"getThriftServerType":             plain((*call).serverType),
	"getClusterId":                    plain((*call).clusterID),

	"get":                  plain((*call).getCells, table, row, column),
	"getVer":               plain((*call).getCells, table, row, column, versions),
	"getVerTs":             plain((*call).getCells, table, row, column, timestamp, versions),
	"getRow":               plain((*call).getRow, table, row),
	"getRowTs":             plain((*call).getRow, table, row, timestamp),
	"getRowWithColumns":    plain((*call).getRow, table, row, columns),
	"getRowWithColumnsTs":  plain((*call).getRow, table, row, columns, timestamp),
	"getRows":              plain((*call).getRows, table, rows),
	"getRowsTs":            plain((*call).getRows, table, rows, timestamp),
	"getRowsWithColumns":   plain((*call).getRows, table, rows, columns),
	"getRowsWithColumnsTs": plain((*call).getRows, table, rows, columns, timestamp),

	"mutateRow":       checked((*call).mutateRow, table, row, mutations, attributes),
	"mutateRowTs":     checked((*call).mutateRow, table, row, mutations, timestamp, attributes),
	"mutateRows":      checked((*call).mutateRows, table, batches, attributes),
	"mutateRowsTs":    checked((*call).mutateRows, table, batches, timestamp, attributes),
	"deleteAll":       plain((*call).deleteColumn, table, row, column, attributes),
	"deleteAllTs":     plain((*call).deleteColumn, table, row, column, timestamp, attributes),
	"deleteAllRow":    plain((*call).deleteRow, table, row, attributes),
	"deleteAllRowTs":  plain((*call).deleteRow, table, row, timestamp, attributes),
	"checkAndPut":     checked((*call).checkAndPut, table, row, column, param{}, expected, mutation, attributes),
	"atomicIncrement": checked((*call).atomicIncrement, table, row, column, amount),
	"increment":       plain((*call).incrementRows, increment),
	"incrementRows":   plain((*call).incrementRows, listOf(increment)),
	"append":          plain((*call).append, structOf(table, row, columns, values)),

	"scannerOpen":           plain((*call).openScanner, table, row, columns, attributes),
	"scannerOpenTs":         plain((*call).openScanner, table, row, columns, timestamp, attributes),
	"scannerOpenWithStop":   plain((*call).openScanner, table, row, stop, columns, attributes),
	"scannerOpenWithStopTs": plain((*call).openScanner, table, row, stop, columns, timestamp, attributes),
	"scannerOpenWithPrefix": plain((*call).openPrefixScanner, table, row, columns, attributes),
	"scannerOpenWithScan":   plain((*call).openScanner, table, scan, attributes),
	"scannerGet":            checked((*call).readScanner, scanner),
	"scannerGetList":        checked((*call).readScanner, scanner, count),
	"scannerClose":          checked((*call).closeScanner, scanner),
}
