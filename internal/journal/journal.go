// Package journal is the replay log: the input that cannot be read again, and the
// decisions that the clock had a say in.
//
// A log has streams of numbered entries, and the first proposal for an entry wins.
// That one rule serves three ends. After a crash the first is that of the process
// before. In a replay it is that of the recorded run. Between replicas it is the one
// that the broker took first.
package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
)

// ErrEnded is the error of a proposal in a replay.
var ErrEnded = errors.New("the recording ends here")

// Cursors says for some streams how many of their entries have been used.
type Cursors = map[string]uint64

// Mode is what a log is for.
type Mode uint8

// The modes.
const (
	// Recovering keeps only what a checkpoint still needs.
	Recovering Mode = iota
	// Recording keeps everything. It must hold the messages of every broker too.
	Recording
	// Replaying takes nothing new.
	Replaying
)

// Log is the log of a job. It is safe for concurrent use.
type Log struct {
	mode   Mode
	local  *files
	shared *shared // nil without a replica

	mu       sync.Mutex
	released Cursors
}

// Mode returns what the log is for.
func (l *Log) Mode() Mode { return l.mode }

// Replicated reports whether another process may be deciding, and writing to the sinks.
func (l *Log) Replicated() bool { return l.shared != nil }

// Has reports whether a stream has any entry in this process's files.
func (l *Log) Has(name string) bool { return l.local.length(name) > 0 }

// Pruned reports whether any of its files has been removed.
func (l *Log) Pruned() bool {
	l.local.mu.Lock()
	defer l.local.mu.Unlock()
	return uint64(len(l.local.segments)) < l.local.number
}

// Sync returns when all entries so far are on disk. It is cheap if they are.
func (l *Log) Sync() error { return l.local.sync() }

// Note records how far a sink has got. It survives a crash of the process, but maybe
// not one of the machine.
func (l *Log) Note(name string, progress uint64) error {
	if l.mode == Replaying {
		return nil
	}
	return l.local.note(name, progress)
}

// Noted returns the last note of a name, or 0.
func (l *Log) Noted(name string) uint64 { return l.local.noted(name) }

// Committed says that a checkpoint has used the entries before the cursors. It returns
// where to start reading the shared log after that checkpoint.
func (l *Log) Committed(cursors Cursors) (sharedOffset uint64) {
	if l.shared == nil {
		return 0
	}
	return l.shared.release(cursors)
}

// Prune removes the files that hold only entries before the cursors, in this call or earlier ones.
func (l *Log) Prune(cursors Cursors) error {
	if l.mode != Recovering {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.Copy(l.released, cursors)
	return l.local.prune(l.released)
}

// Close syncs the log and lets go of its files.
func (l *Log) Close() error {
	if l.shared != nil {
		l.shared.close()
	}
	return l.local.close()
}

// Stream is a place in one sequence of entries. One goroutine uses it at a time.
type Stream struct {
	log  *Log
	name string
	next uint64
}

// Stream returns the stream of a name, at the entry after the first from.
func (l *Log) Stream(name string, from uint64) *Stream { return &Stream{l, name, from} }

// Name returns the stream's name.
func (s *Stream) Name() string { return s.name }

// Position is the number of entries that have been used.
func (s *Stream) Position() uint64 { return s.next }

// Next returns the next entry if it has been decided. It does not wait.
func (s *Stream) Next() (entry []byte, decided bool, err error) {
	if s.log.shared != nil {
		entry, decided, err = s.log.shared.get(s.name, s.next)
	} else {
		entry, decided, err = s.log.local.get(s.name, s.next)
	}
	if decided {
		s.next++
	}
	return entry, decided, s.describe(err)
}

// Decide returns the next entry, which is proposal unless another came first. The
// entry is durable after [Log.Sync]. The runner calls that before a sink sees
// anything that a source has emitted since.
func (s *Stream) Decide(ctx context.Context, proposal []byte) ([]byte, error) {
	entries, err := DecideAll(ctx, []*Stream{s}, [][]byte{proposal})
	if err != nil {
		return nil, err
	}
	return entries[0], nil
}

// DecideAll is [Stream.Decide] for several streams of one log, in one trip to the broker.
func DecideAll(ctx context.Context, streams []*Stream, proposals [][]byte) ([][]byte, error) {
	entries, open := make([][]byte, len(streams)), map[int]proposal{}
	for i, s := range streams {
		var decided bool
		var err error
		switch entries[i], decided, err = s.Next(); {
		case err != nil:
			return nil, err
		case decided:
		case s.log.mode == Replaying:
			return nil, ErrEnded
		case s.log.shared != nil:
			open[i] = proposal{s.name, s.next, proposals[i]}
		default:
			if err := s.log.local.add(s.name, proposals[i]); err != nil {
				return nil, s.describe(err)
			}
			entries[i] = proposals[i]
			s.next++
		}
	}
	if len(open) == 0 {
		return entries, nil
	}
	if err := streams[0].log.shared.propose(ctx, maps.Values(open)); err != nil {
		return nil, err
	}
	for i := range open {
		var err error
		if entries[i], _, err = streams[i].Next(); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// OnNews has wake called, from another goroutine, whenever a replica has decided an
// entry of the stream. It must not block.
func (s *Stream) OnNews(wake func()) {
	if s.log.shared != nil {
		s.log.shared.watch(s.name, wake)
	}
}

func (s *Stream) describe(err error) error {
	if err != nil {
		return fmt.Errorf("the replay log of %s: %w", s.name, err)
	}
	return nil
}
