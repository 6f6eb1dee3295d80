package thrift

import (
	"bytes"
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/gateway/internal/idiom"
	"github.com/stoa-db/stoa/internal/errs"
)

func (c *call) serverType() (result, error) { return func(w *wire) { w.intField(0, 1) }, nil }

func (c *call) clusterID() (result, error) {
	return func(w *wire) { w.textField(0, c.Naming.ClusterID) }, nil
}

func (c *call) tableNames() (result, error) {
	tables, err := c.Admin.Tables(c.ctx)
	return func(w *wire) {
		w.listField(0, thrift.STRING, len(tables))
		for _, t := range tables {
			w.writeText(t.Name)
		}
	}, err
}

func (c *call) tableStates() (result, error) {
	tables, err := c.Admin.Tables(c.ctx)
	return func(w *wire) {
		w.mapField(0, thrift.BOOL, len(tables))
		for _, t := range tables {
			w.writeText(t.Name)
			w.writeBool(!t.Disabled)
		}
	}, err
}

func (c *call) isEnabled() (result, error) {
	schema, err := c.Admin.Describe(c.ctx, string(c.name))
	return func(w *wire) { w.boolField(0, !schema.Disabled) }, err
}

func (c *call) describeFamilies() (result, error) {
	schema, err := c.Admin.Describe(c.ctx, string(c.name))
	return func(w *wire) {
		w.mapField(0, thrift.STRUCT, len(schema.Families))
		for _, f := range schema.Families {
			w.writeText(f.Name + ":")
			w.writeStruct(func() { w.familyFields(f) })
		}
	}, err
}

func (w *wire) familyFields(f client.FamilySchema) {
	w.textField(1, f.Name+":")
	settings := f.Settings()
	for _, s := range familySettings {
		if s.name == "BLOCKCACHE" { // before it come two sizes of a Bloom filter, which nothing uses
			w.intField(6, 0)
			w.intField(7, 0)
		}
		switch text := settings[s.name]; s.kind {
		case thrift.I32:
			n, _ := strconv.ParseInt(text, 10, 32) // they were checked when set
			w.intField(s.id, int32(n))
		case thrift.BOOL:
			w.boolField(s.id, strings.EqualFold(text, "true"))
		default:
			w.textField(s.id, text)
		}
	}
}

func (c *call) createTable() (result, error) {
	err := c.Admin.CreateTable(c.ctx, client.Schema{Name: string(c.name), Families: c.families})
	if errors.Is(err, client.ErrInvalid) && len(c.families) > 0 {
		err = illegal{err}
	}
	return nil, err
}

// requireState refuses what the Go client would let pass. Programs look for these names of HBase's in the message.
func (c *call) requireState(disabled bool) error {
	schema, err := c.Admin.Describe(c.ctx, string(c.name))
	if err != nil || schema.Disabled == disabled {
		return err
	} else if disabled {
		return errs.New(errs.Enabled, "TableNotDisabledException: %s is enabled", schema.Name)
	}
	return errs.New(errs.Disabled, "TableNotEnabledException: %s is disabled", schema.Name)
}

func (c *call) enableTable() (result, error) {
	if err := c.requireState(true); err != nil {
		return nil, err
	}
	return nil, c.Admin.EnableTable(c.ctx, string(c.name))
}

func (c *call) disableTable() (result, error) {
	if err := c.requireState(false); err != nil {
		return nil, err
	}
	return nil, c.Admin.DisableTable(c.ctx, string(c.name))
}

func (c *call) deleteTable() (result, error) {
	if err := c.requireState(true); err != nil {
		return nil, err
	}
	return nil, c.Admin.DropTable(c.ctx, string(c.name))
}

// compact takes a region's name for its table's.
func (c *call) compact() (result, error) {
	table, _, _ := bytes.Cut(c.name, []byte(","))
	return nil, c.Admin.Compact(c.ctx, string(table))
}

func (c *call) tableRegions() (result, error) {
	regions, err := c.Naming.Regions(c.ctx, c.Admin, string(c.name))
	if errors.Is(err, client.ErrUnknownTable) {
		err = nil
	}
	return func(w *wire) {
		w.listField(0, thrift.STRUCT, len(regions))
		for _, r := range regions {
			w.writeStruct(func() { w.regionFields(r) })
		}
	}, err
}

// regionOf takes a key of hbase:meta: a table, a row and an id, with commas between.
func (c *call) regionOf() (result, error) {
	table, rest, _ := bytes.Cut(c.row, []byte(","))
	key := rest[:max(bytes.LastIndexByte(rest, ','), 0)]
	regions, err := c.Naming.Regions(c.ctx, c.Admin, string(table))
	for len(regions) > 1 && bytes.Compare(regions[1].Start, key) <= 0 {
		regions = regions[1:]
	}
	return func(w *wire) { w.structField(0, func() { w.regionFields(regions[0]) }) }, err
}

func (w *wire) regionFields(r idiom.Region) {
	host, port, _ := net.SplitHostPort(r.Server) // both empty while it has no server
	number, _ := strconv.ParseUint(port, 10, 16)
	w.bytesField(1, r.Start)
	w.bytesField(2, r.End)
	w.longField(3, int64(r.ID))
	w.bytesField(4, r.Name)
	w.field(5, thrift.BYTE)
	w.fail(w.proto.WriteByte(w.ctx, 1))
	w.textField(6, host)
	w.intField(7, int32(number))
}
