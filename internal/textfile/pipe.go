package textfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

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
)

// headSize is how much tells input that starts again from input that goes on.
const headSize = 4 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Logged describes the first entries of a pipe's log. It is stored in bookmarks, so
// other fields need another version of those.
type Logged struct {
	Entries  uint64
	Bytes    int64
	Checksum uint32
	Head     []byte
}

func (l *Logged) add(text []byte) {
	l.Entries, l.Bytes, l.Checksum = l.Entries+1, l.Bytes+int64(len(text)), crc32.Update(l.Checksum, castagnoli, text)
	l.Head = append(l.Head, text[:min(len(text), headSize-len(l.Head))]...)
}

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
	if err := discard(p, at.Offset-from.Bytes); err != nil {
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
			return 0, io.EOF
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

// readLive returns a text entry.
func (p *Pipe) readLive() ([]byte, error) {
	if p.scratch == nil {
		p.scratch = make([]byte, 1+headSize+bufferSize)
		p.scratch[0] = textEntry
		p.liveErr = p.openLive()
	}
	n := 0
	for n == 0 && p.liveErr == nil {
		n, p.liveErr = p.live.Read(p.scratch[1:])
	}
	if n == 0 {
		return nil, p.liveErr
	}
	return p.scratch[:1+n], nil
}

// openLive leaves the pipe at the first byte that the log lacks.
func (p *Pipe) openLive() (err error) {
	if p.raw, err = openRaw(p.UntilDrain, p.Path); err != nil {
		return err
	}
	if p.live, err = decode(p.raw, 0); err != nil || p.used.Bytes == 0 {
		return err
	}
	start, err := p.readWhileSame()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if err != nil {
		p.live = bytes.NewReader(nil) // a terminal would wait for more
	}
	p.live = io.MultiReader(bytes.NewReader(start), p.live)
	name := NameIn(p.Job, p.Path)
	if len(start) == 0 || !p.beginsAsLogged(start) {
		log.Warnf(p.Job, "tiebeam: %s: the input does not start as it did before, so it is taken to go on after the %d bytes read so far", name, p.used.Bytes)
		return nil
	}
	log.Warnf(p.Job, "tiebeam: %s: the input starts again, so the %d bytes read before are skipped", name, p.used.Bytes)
	return p.skipRepeat()
}

// readWhileSame stops at the first difference, since live input may take long to fill the head.
func (p *Pipe) readWhileSame() (start []byte, err error) {
	for err == nil && len(start) < len(p.used.Head) && p.beginsAsLogged(start) {
		var n int
		n, err = p.live.Read(p.scratch[1 : 1+bufferSize])
		start = slices.Concat(start, p.scratch[1:1+n])
	}
	return start, err
}

func (p *Pipe) beginsAsLogged(start []byte) bool {
	return bytes.HasPrefix(p.used.Head, start[:min(len(start), len(p.used.Head))])
}

func (p *Pipe) skipRepeat() error {
	const advice = "give the same input again, or only what follows it"
	sum := crc32.New(castagnoli)
	switch n, err := io.CopyN(sum, p.live, p.used.Bytes); {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the input starts as it did before, but ends after %d of the %d bytes read then; %s", n, p.used.Bytes, advice)
	case err != nil:
		return err
	case sum.Sum32() != p.used.Checksum:
		return fmt.Errorf("the input starts as it did before, but differs within the %d bytes read then; %s", p.used.Bytes, advice)
	}
	return nil
}
