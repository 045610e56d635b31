package textfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/tiebeam/tiebeam/internal/journal"
)

// ErrDrained ends the text of a [Pipe] where a drain did, in this run or an earlier one.
var ErrDrained = errors.New("a drain has ended the input")

// The first byte of an entry. The text is logged as UTF-8, since no decompressor
// could start from the middle of a pruned log.
const (
	textEntry byte = iota + 1
	endEntry
	drainEntry
	seamEntry // the text after it was read by another process, and is no repeat
)

// Pipe reads input that cannot be read again by way of a log: first what that holds,
// and then what the pipe brings, which it adds.
type Pipe struct {
	Path string
	Log  *journal.Log
	// Stream names the pipe's entries.
	Stream string
	// UntilDrain is the job's context, which also ends at a drain.
	Job, UntilDrain context.Context

	entries      *journal.Stream
	before, used Logged // without and with the current entry
	unread       []byte // of the current entry

	raw     *rawReader // nil while the log lasts
	live    io.Reader
	liveErr error
	scratch []byte
}

// Open returns the lines from a place on. From is what [Pipe.Logged] gave there.
func (p *Pipe) Open(at Place, from Logged) (*Lines, error) {
	if p.Log.Replicated() {
		return nil, errors.New("replicas cannot share a pipe; give them a file, or a topic of Kafka or NATS")
	}
	p.entries, p.before, p.used = p.Log.Stream(p.Stream, from.Entries), from, from
	if err := discard(p, at.Offset-from.All.Bytes); err != nil {
		p.close()
		return nil, err
	}
	return linesAt(p, at, p.close), nil
}

// Logged describes the entries before the one in which the last line has ended.
func (p *Pipe) Logged() Logged { return p.before }

func (p *Pipe) close() {
	if p.raw != nil {
		p.raw.close()
	}
}

// Read returns no more than one entry's text.
func (p *Pipe) Read(into []byte) (int, error) {
	for len(p.unread) == 0 {
		entry, err := p.nextEntry()
		if err != nil {
			return 0, err
		}
		switch p.before = p.used; {
		case bytes.Equal(entry, []byte{endEntry}):
			if p.raw == nil && p.Log.Mode() != journal.Replaying {
				log.Warnf(p.Job, "tiebeam: %s: it had come to its end in an earlier run, so it is not read again", NameIn(p.Job, p.Path))
			}
			return 0, io.EOF
		case bytes.Equal(entry, []byte{seamEntry}):
			p.used.addSeam()
			continue
		case bytes.Equal(entry, []byte{drainEntry}):
			return 0, ErrDrained
		case !bytes.HasPrefix(entry, []byte{textEntry}):
			return 0, errors.New("the replay log has an entry that this release does not know")
		}
		p.unread = entry[1:]
		p.used.add(p.unread)
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *Pipe) nextEntry() ([]byte, error) {
	if p.Job.Err() != nil {
		return nil, context.Cause(p.Job)
	}
	entry, decided, err := p.entries.Next()
	switch {
	case decided || err != nil:
		return entry, err
	case p.Log.Mode() == journal.Replaying:
		return nil, journal.ErrEnded
	case p.used.Entries == 0:
		return p.entries.Decide(p.Job, []byte{textEntry}) // tells a replay that this was a pipe, however silent
	}
	switch entry, err = p.readLive(); {
	case err == nil:
	case errors.Is(err, io.EOF):
		entry = []byte{endEntry}
	case errors.Is(err, context.Canceled) && p.Job.Err() == nil:
		entry = []byte{drainEntry}
	default:
		return nil, err
	}
	return p.entries.Decide(p.Job, entry)
}

// readLive returns a text entry or a seam.
func (p *Pipe) readLive() ([]byte, error) {
	if p.scratch == nil {
		p.scratch = make([]byte, 1+2*bufferSize)
		p.scratch[0] = textEntry
		var seam bool
		if seam, p.liveErr = p.openLive(); seam {
			return []byte{seamEntry}, nil
		}
	}
	n := 0
	for n == 0 && p.liveErr == nil {
		n, p.liveErr = p.live.Read(p.scratch[1:])
	}
	// A writer that is stopped can also leave a gzip stream unfinished.
	if n == 0 && p.awaitSignal() {
		return nil, context.Cause(p.UntilDrain)
	} else if n == 0 {
		return nil, p.liveErr
	}
	return p.scratch[:1+n], nil
}

// awaitSignal tells an end from a signal to the whole shell pipeline, which may reach the
// writer first. An end that is logged is final.
func (p *Pipe) awaitSignal() (stopped bool) {
	const grace = 100 * time.Millisecond
	select {
	case <-p.UntilDrain.Done():
		return true
	case <-time.After(grace):
		return false
	}
}
