package hdfs

import (
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/errs"
)

const (
	chunkSize = block.MaxFetch
	// Reading ahead starts with one chunk, and doubles up to this many while the reader keeps on.
	maxChunksAhead = 4
	// firstRead is for after a seek, which is often to a header or an index.
	firstRead = 16 * block.FrameContent
)

var chunkBuffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// stream reads a File in order.
type stream struct {
	file     *File
	position int64    // of the next byte to return
	next     int64    // where the last chunk ends
	ahead    []*chunk // the first holds position
	window   int
}

// chunk is a part of the file that a goroutine is reading. That ends by itself if nobody waits for it.
type chunk struct {
	buffer *[chunkSize]byte
	done   chan struct{}
	data   []byte
	err    error
}

func (s *stream) readChunk(size int64) {
	f, c := s.file, &chunk{buffer: chunkBuffers.Get().(*[chunkSize]byte), done: make(chan struct{})}
	offset := s.next
	size = min(size-offset%block.FrameContent, f.size-offset)
	s.ahead, s.next = append(s.ahead, c), offset+size
	go func() {
		defer close(c.done)
		n, err := f.ReadAt(c.buffer[:size], offset)
		c.data, c.err = c.buffer[:n], err
	}()
}

// peek returns some bytes from the position on.
func (s *stream) peek() ([]byte, error) {
	f := s.file
	if _, err := f.ReadAt(nil, 0); err != nil || s.position >= f.size {
		return nil, cmp.Or(err, io.EOF)
	}
	if s.window == 0 {
		s.next, s.window = s.position, 1
		s.readChunk(firstRead)
	}
	for len(s.ahead) < s.window && s.next < f.size {
		s.readChunk(chunkSize)
	}
	c := s.ahead[0]
	if <-c.done; len(c.data) == 0 {
		s.ahead, s.window = nil, 0
		return nil, c.err
	}
	return c.data, nil
}

func (s *stream) advance(n int) {
	c := s.ahead[0]
	if c.data, s.position = c.data[n:], s.position+int64(n); len(c.data) == 0 && c.err == nil {
		chunkBuffers.Put(c.buffer)
		s.ahead, s.window = s.ahead[1:], min(2*s.window, maxChunksAhead)
	}
}

func (s *stream) Read(p []byte) (int, error) {
	data, err := s.peek()
	if err != nil {
		return 0, err
	}
	n := copy(p, data)
	s.advance(n)
	return n, nil
}

// Read implements io.Reader.
func (f *File) Read(p []byte) (int, error) { return f.stream.Read(p) }

// WriteTo implements io.WriterTo.
func (f *File) WriteTo(w io.Writer) (written int64, err error) {
	for {
		data, err := f.stream.peek()
		if errors.Is(err, io.EOF) {
			return written, nil
		} else if err != nil {
			return written, err
		}
		n, err := w.Write(data)
		f.stream.advance(n)
		if written += int64(n); err != nil {
			return written, err
		}
	}
}

// Seek implements io.Seeker.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += f.stream.position
	case io.SeekEnd:
		offset += f.size
	}
	if offset < 0 {
		return 0, errs.New(errs.Invalid, "cannot seek to %d in %s", offset, f.path)
	} else if offset != f.stream.position {
		f.stream = stream{file: f, position: offset}
	}
	return offset, nil
}
