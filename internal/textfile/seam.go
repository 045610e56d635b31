package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
)

// After a crash, a pipe brings one of three things: all the text again, the text that the
// process before was given again, or new text. The log has a seam before new text.

// The head of a text tells them apart. It is headSize beyond the first line, which may be
// a header that they all have.
const headSize, maxHead = 4 << 10, 1 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Logged describes the first entries of a pipe's log. It is stored in bookmarks, so
// other fields need another version of those.
type Logged struct {
	Entries uint64
	All     Digest
	// Latest is the text after the last seam, which is at the offset Seam. That is 0 for none.
	Latest Digest
	Seam   int64
}

// Digest is what it takes to know a text again.
type Digest struct {
	Bytes    int64
	Checksum uint32
	Head     []byte
}

func (l *Logged) add(text []byte) {
	l.Entries++
	if l.All.add(text); l.Seam > 0 {
		l.Latest.add(text)
	}
}

func (l *Logged) addSeam() { l.Entries, l.Seam, l.Latest = l.Entries+1, l.All.Bytes, Digest{} }

func (d *Digest) add(text []byte) {
	if int64(len(d.Head)) == d.Bytes {
		d.Head = append(d.Head, text...)
		size := min(len(d.Head), maxHead)
		if firstLine := bytes.IndexAny(d.Head, "\r\n"); firstLine >= 0 {
			size = min(size, firstLine+headSize)
		}
		d.Head = d.Head[:size]
	}
	d.Bytes, d.Checksum = d.Bytes+int64(len(text)), crc32.Update(d.Checksum, castagnoli, text)
}

// Seam returns where new text begins in the line that lines has just returned, or -1.
func (p *Pipe) Seam(lines *Lines, line []byte) int {
	at := p.used.Seam - lines.dropped - int64(cap(lines.buffer)-cap(line))
	if p.used.Seam == 0 || at < 0 || at > int64(len(line)) {
		return -1
	}
	return int(at)
}

// openLive leaves the pipe at the first byte that the log lacks.
func (p *Pipe) openLive() (seam bool, err error) {
	if p.raw, err = openRaw(p.UntilDrain, p.Path); err != nil {
		return false, err
	}
	if p.live, err = decode(p.raw, 0); err != nil || p.used.All.Bytes == 0 {
		return false, err
	}
	start, repeated, err := p.readWhileKnown()
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if err != nil {
		p.live = bytes.NewReader(nil) // a terminal would wait for more
	}
	p.live = io.MultiReader(bytes.NewReader(start), p.live)
	name := NameIn(p.Job, p.Path)
	if len(start) == 0 && p.awaitSignal() {
		return false, nil
	} else if len(start) == 0 || len(repeated) == 0 {
		log.Warnf(p.Job, "tiebeam: %s: the input does not start as it did before, so it is taken to go on after the %d bytes read so far", name, p.used.All.Bytes)
		return true, nil
	}
	log.Warnf(p.Job, "tiebeam: %s: the input starts again, so the %d bytes read before are skipped", name, repeated[0].Bytes)
	return false, p.skipRepeat(repeated[0])
}

// readWhileKnown stops at the first difference, since live input may take long to fill a
// head. It returns the texts that start like that, the one with the longer head first.
func (p *Pipe) readWhileKnown() (start []byte, like []Digest, err error) {
	if like = []Digest{p.used.All}; p.used.Latest.Bytes > 0 {
		like = append(like, p.used.Latest)
	}
	slices.SortStableFunc(like, func(a, b Digest) int { return len(b.Head) - len(a.Head) })
	for err == nil && len(like) > 0 && len(start) < len(like[0].Head) {
		var n int
		n, err = p.live.Read(p.scratch[1:])
		start = append(start, p.scratch[1:1+n]...)
		like = slices.DeleteFunc(like, func(d Digest) bool { return !bytes.HasPrefix(d.Head, start[:min(len(start), len(d.Head))]) })
	}
	return start, like, err
}

func (p *Pipe) skipRepeat(of Digest) error {
	const advice = "give the same input again, or only what follows it"
	sum := crc32.New(castagnoli)
	switch n, err := io.CopyN(sum, p.live, of.Bytes); {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the input starts as it did before, but ends after %d of the %d bytes read then; %s", n, of.Bytes, advice)
	case err != nil:
		return err
	case sum.Sum32() != of.Checksum:
		return fmt.Errorf("the input starts as it did before, but differs within the %d bytes read then; %s", of.Bytes, advice)
	}
	return nil
}
