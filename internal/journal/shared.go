package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/recoverypb"
)

// Sharing describes the topic through which replicas agree. The broker puts all
// proposals in one order, so they need no leader and no protocol of their own.
type Sharing struct {
	Name  string // for messages
	Board broker.Board
	// Job is a hash that the replicas must have in common.
	Job uint64
	// Offset and Used are those of the checkpoints that the job resumes from.
	Offset uint64
	Used   Cursors
}

type proposal struct {
	stream string
	index  uint64
	data   []byte
}

type entryID struct {
	stream string
	index  uint64
}

type sharedEntry struct {
	data   []byte
	offset uint64
}

type shared struct {
	Sharing
	stop    context.CancelFunc
	stopped chan struct{}

	mu       sync.Mutex
	entries  map[entryID]sharedEntry // until a checkpoint has used them
	watchers map[string]func()
	news     chan struct{} // closed at the next change
	err      error
}

// Share moves the log's streams to a broker. It must come before their first use,
// and takes over the board.
func (l *Log) Share(ctx context.Context, sharing Sharing) {
	s := &shared{Sharing: sharing, stopped: make(chan struct{}), entries: map[entryID]sharedEntry{}, watchers: map[string]func(){}, news: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	l.shared = s
	go func() {
		defer close(s.stopped)
		err := s.Board.Follow(ctx, sharing.Offset, s.take)
		if err == nil {
			err = context.Cause(ctx)
		}
		s.change(func() []func() {
			s.err = fmt.Errorf("%s: %w", s.Name, err)
			var all []func()
			for _, wake := range s.watchers {
				all = append(all, wake)
			}
			return all
		})
	}()
}

// change calls the watchers outside the lock, since they take the engine's.
func (s *shared) change(apply func() (watchers []func())) {
	s.mu.Lock()
	watchers := apply()
	close(s.news)
	s.news = make(chan struct{})
	s.mu.Unlock()
	for _, wake := range watchers {
		wake()
	}
}

func (s *shared) take(offset uint64, message []byte) error {
	var entry recoverypb.Entry
	if proto.Unmarshal(message, &entry) != nil || entry.GetVersion() == 0 {
		return errors.New("it holds a message that is no decision of a replica; give the replicas a topic of their own")
	}
	if err := recoverypb.CheckVersion(entry.GetVersion()); err != nil {
		return err
	}
	if entry.GetJob() != s.Job {
		return errors.New("it holds the decisions of another pipeline, or of this one with other settings or input files; replicas must run the same")
	}
	s.change(func() []func() {
		id := entryID{string(entry.GetName()), entry.GetIndex()}
		_, taken := s.entries[id]
		if s.Offset = offset + 1; taken || id.index < s.Used[id.stream] {
			return nil
		}
		if s.entries[id] = (sharedEntry{entry.GetData(), offset}); s.watchers[id.stream] == nil {
			return nil
		}
		return []func(){s.watchers[id.stream]}
	})
	return nil
}

func (s *shared) get(stream string, index uint64) (data []byte, decided bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, decided := s.entries[entryID{stream, index}]
	if decided {
		return entry.data, true, nil
	}
	return nil, false, s.err
}

// propose returns when each proposal, or one that beat it, has come back.
func (s *shared) propose(ctx context.Context, proposals iter.Seq[proposal]) error {
	var messages [][]byte
	for p := range proposals {
		message, err := proto.Marshal(&recoverypb.Entry{Version: recoverypb.Version, Job: s.Job, Name: []byte(p.stream), Index: p.index, Data: p.data})
		if err != nil {
			return err
		}
		messages = append(messages, message)
	}
	if err := s.Board.Post(ctx, messages); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	for p := range proposals {
		for {
			s.mu.Lock()
			news := s.news
			s.mu.Unlock()
			if _, decided, err := s.get(p.stream, p.index); err != nil {
				return err
			} else if decided {
				break
			}
			select {
			case <-news:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (s *shared) watch(stream string, wake func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[stream] = wake
}

func (s *shared) release(cursors Cursors) (offset uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.Used, cursors)
	maps.DeleteFunc(s.entries, func(id entryID, _ sharedEntry) bool { return id.index < s.Used[id.stream] })
	offset = s.Offset
	for _, entry := range s.entries {
		offset = min(offset, entry.offset)
	}
	return offset
}

func (s *shared) close() {
	s.stop()
	<-s.stopped
	s.Board.Close()
}
