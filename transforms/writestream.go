package transforms

import (
	"context"
	"fmt"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/native"
)

type streamPosition struct {
	Lines uint64 `json:"lines"`
	// Sent is ahead of Lines while a job repeats what it did before a crash.
	Sent uint64 `json:"sent"`
}

// notedStream is an output that cannot be read back. It notes each flush in the
// log, so a crash of the process repeats at most one.
type notedStream struct {
	lineWriter
	streamPosition
	recovery  *native.Recovery
	unflushed int // bytes
}

func resumeStream(ctx context.Context, path string, r *native.Recovery) (_ lineWriter, err error) {
	s := &notedStream{recovery: r}
	if s.streamPosition, err = restore(r.Saved, func(s savedSink) *streamPosition { return s.Stream }); err != nil {
		return nil, fmt.Errorf("%s: %w", broker.Name(path), err)
	}
	if s.lineWriter, err = createSink(ctx, path); err != nil {
		return nil, err
	}
	s.Sent, r.Save = max(s.Sent, r.Log.Noted(r.Step)), s.save
	if info, err := os.Stdout.Stat(); path == "-" && s.Sent > 0 && err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		log.Warnf(ctx, "tiebeam: standard output is an empty file, and the first %d lines, which an earlier run wrote, do not come again; "+
			"a job that may resume should name its output file, or append to it with >>", s.Sent)
	}
	return s, nil
}

func (s *notedStream) write(line []byte) error {
	if s.Lines < s.Sent {
		s.Lines++
		return nil
	}
	// Left to itself, the writer would flush without a note, and in the middle of a line.
	if s.unflushed+len(line) > writeBufferBytes || s.Lines-s.Sent >= messagesAtOnce {
		if err := s.flush(); err != nil {
			return err
		}
	}
	s.Lines, s.unflushed = s.Lines+1, s.unflushed+len(line)
	return s.lineWriter.write(line)
}

func (s *notedStream) flush() error {
	if s.Lines <= s.Sent {
		return nil
	}
	if err := s.lineWriter.flush(); err != nil {
		return err
	}
	s.Sent, s.unflushed = s.Lines, 0
	return s.recovery.Log.Note(s.recovery.Step, s.Sent)
}

func (s *notedStream) save(bool) (native.Kept, error) {
	if err := s.flush(); err != nil {
		return native.Kept{}, err
	}
	return savedSink{Stream: &s.streamPosition}.keep(native.Kept{})
}

func (s *notedStream) close() error {
	if _, local := s.lineWriter.(fileWriter); local {
		_ = s.flush() // closing writes what a failed job has left, which then needs its note
	}
	return s.lineWriter.close()
}
