package store

import (
	"bytes"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// Budget is the memory of an Engine, in bytes.
type Budget struct {
	Blocks   int64 // cached blocks of files, and the memtables, which come out of it first
	Rows     int64 // cached rows
	Memtable int64 // the most that one memtable grows to
}

// Engine is what a node's stores share.
type Engine struct {
	budget      Budget
	blocks      *pebble.Cache
	files       *pebble.FileCache
	rows        rowCache
	ceded       ceded
	compactions scheduler
	logger      *slog.Logger
}

// NewEngine returns an engine, which must be closed after all its stores.
func NewEngine(budget Budget, logger *slog.Logger) *Engine {
	e := &Engine{budget: budget, blocks: pebble.NewCache(budget.Blocks), files: pebble.NewFileCache(4, 16384), logger: logger}
	e.rows.resize(budget.Rows)
	e.compactions.free = max(1, runtime.GOMAXPROCS(0)/2)
	return e
}

// Close releases the caches.
func (e *Engine) Close() {
	e.files.Unref()
	e.blocks.Unref()
}

// codecs is by a family's setting. A Pebble has one codec, and a fast one for the spans that ask.
var codecs = map[tablepb.Compression]struct {
	profile  *sstable.CompressionProfile
	strength int
}{
	tablepb.Compression_COMPRESSION_NONE:   {sstable.NoCompression, 0},
	tablepb.Compression_COMPRESSION_SNAPPY: {sstable.SnappyCompression, 1},
	tablepb.Compression_COMPRESSION_ZSTD:   {sstable.ZstdCompression, 2},
	tablepb.Compression_COMPRESSION_GZ:     {sstable.ZstdCompression, 2},
}

func (e *Engine) options(fs vfs.FS, families []*family, memtable int64) *pebble.Options {
	opts := &pebble.Options{
		FS:                 fs,
		Comparer:           comparer,
		Cache:              e.blocks,
		FileCache:          e.files,
		Logger:             disk.PebbleLogger{Logger: e.logger},
		FormatMajorVersion: pebble.FormatTableFormatV6,
		DisableWAL:         true,
		// A stall inside Pebble would stop every region's writes. Overloaded holds
		// writers back instead, before they reach the log.
		MemTableStopWritesThreshold: 1 << 20,
		L0StopWritesThreshold:       1 << 20,
		MemTableSize:                uint64(memtable),
		// Level 0 is compacted once it is four flushes deep, into a level that may be four times that.
		L0CompactionThreshold:   8,
		LBaseMaxBytes:           16 * memtable,
		MaxManifestFileSize:     64 << 10, // it lives in the name node
		BytesPerSync:            math.MaxInt32,
		DisableConsistencyCheck: true,
		EventListener: &pebble.EventListener{
			// The default ends the process. The read that found it fails by itself.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
			BackgroundError: func(err error) {
				if !errors.Is(err, errs.Fenced) {
					e.logger.Warn("a flush or compaction failed and will be tried again", "err", err)
				}
			},
		},
	}
	strongest := slices.MaxFunc(families, func(a, b *family) int { return codecs[a.Compression].strength - codecs[b.Compression].strength })
	codec := codecs[strongest.Compression]
	opts.TargetFileSizes[0] = 32 << 20
	for i := range opts.Levels {
		opts.TargetFileSizes[i] = min(opts.TargetFileSizes[0]<<i, 96<<20) // within one block
		opts.Levels[i] = pebble.LevelOptions{BlockSize: 16 << 10, IndexBlockSize: 64 << 10, FilterPolicy: bloom.FilterPolicy(10)}
		opts.Levels[i].Compression = func() *sstable.CompressionProfile { return codec.profile }
	}
	opts.Experimental.CompactionScheduler = &seat{scheduler: &e.compactions}
	opts.Experimental.ReadSamplingMultiplier = -1
	// Without a log, an excise or ingest that waits in the memtable queue is lost in a crash.
	opts.Experimental.DisableIngestAsFlushable = func() bool { return true }
	opts.Experimental.SpanPolicyFunc = func(key []byte) (policy pebble.SpanPolicy, end []byte, _ error) {
		// Keys that share a prefix are a row's columns, not old versions to set aside.
		policy.DisableValueSeparationBySuffix = true
		for _, f := range families {
			if bytes.HasPrefix(key, []byte(f.key)) { // each family gets files of its own
				policy.PreferFastCompression, end = codecs[f.Compression].strength < codec.strength, f.span(nil, nil).End
			}
		}
		return policy, end, nil
	}
	return opts
}
