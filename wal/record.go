package wal

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
)

// segmentHeader begins every segment. Its last byte is the format's version.
const segmentHeader = "stoawal\x01"

// maxRecord is above the largest mutation, even one that names every family.
const maxRecord = 192 << 20

// Dir returns the directory of a server's log.
func Dir(server uint64) string { return fmt.Sprintf("/.stoa/wal/%d", server) }

// Record is one write to one region.
type Record struct {
	Region, Epoch uint64
	Seq           uint64 // rises within a region, across all its owners
	Data          []byte
}

func appendRecord(dst []byte, r Record, rest []byte) []byte {
	var buf [3 * binary.MaxVarintLen64]byte
	header := binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(buf[:0], r.Region), r.Epoch), r.Seq)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(header)+len(r.Data)+len(rest)))
	return append(append(append(dst, header...), r.Data...), rest...)
}

// Replay seals the log of a server that has ended, so that it can acknowledge
// nothing more, and visits its records in order. A record's data is valid
// during the visit. Records that a roll rewrote are visited twice.
func Replay(ctx context.Context, files *hdfs.Client, server uint64, visit func(Record) error) error {
	segments, err := files.List(ctx, Dir(server))
	if err != nil {
		return err
	}
	var sealing errgroup.Group
	for _, segment := range segments {
		if segment.Open {
			sealing.Go(func() error { return files.Seal(ctx, path.Join(Dir(server), segment.Name)) })
		}
	}
	if err := sealing.Wait(); err != nil {
		return err
	}
	for _, segment := range segments {
		name := path.Join(Dir(server), segment.Name)
		file, err := files.Open(ctx, name)
		if err != nil {
			return err
		}
		if err := errors.Join(readSegment(file, visit), file.Close()); err != nil {
			return fmt.Errorf("replay %s: %w", name, err)
		}
	}
	return nil
}

// readSegment ignores a last record that is cut short: it was never acknowledged.
func readSegment(segment io.Reader, visit func(Record) error) error {
	r := bufio.NewReaderSize(segment, 256<<10)
	var buf []byte
	read := func(n int) (whole bool, err error) {
		buf = append(buf[:0], make([]byte, n)...)
		if _, err = io.ReadFull(r, buf); err == io.EOF || err == io.ErrUnexpectedEOF { // a wrapped EOF is a failed read, not the end
			return false, nil
		}
		return err == nil, err
	}
	if whole, err := read(len(segmentHeader)); !whole {
		return err
	} else if string(buf) != segmentHeader {
		return errs.New(errs.Corrupt, "the segment begins with %q, not %q; if a newer Stoa wrote it, upgrade this node", buf, segmentHeader)
	}
	for {
		if whole, err := read(4); !whole {
			return err
		}
		length := binary.BigEndian.Uint32(buf)
		if length > maxRecord {
			return errs.New(errs.Corrupt, "a record claims %d bytes", length)
		}
		if whole, err := read(int(length)); !whole {
			return err
		}
		record := Record{Data: buf}
		for _, field := range []*uint64{&record.Region, &record.Epoch, &record.Seq} {
			var ok bool
			if *field, record.Data, ok = cell.CutUvarint(record.Data); !ok {
				return errs.New(errs.Corrupt, "a record's header is malformed")
			}
		}
		if err := visit(record); err != nil {
			return err
		}
	}
}
