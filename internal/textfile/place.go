package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// Place is a border between two lines. It is stored in bookmarks, so other fields
// need another version of those.
type Place struct {
	// Offset counts the bytes of UTF-8 text, after decompression and without a byte order mark.
	Offset int64
	// AfterCR says that a line feed here would belong to the line before.
	AfterCR bool
}

// Place returns where the next line begins.
func (l *Lines) Place() Place { return Place{l.dropped + int64(l.start), l.afterCR} }

func linesAt(text io.Reader, at Place, closeText func()) *Lines {
	return &Lines{text: text, close: closeText, buffer: make([]byte, bufferSize), dropped: at.Offset, afterCR: at.AfterCR}
}

var errShorter = errors.New("it is shorter than when the checkpoint was taken")

func discard(text io.Reader, bytes int64) error {
	_, err := io.CopyN(io.Discard, text, bytes)
	if errors.Is(err, io.EOF) {
		return errShorter
	}
	return err
}

// skip is discard for a file whose text is stored as it is.
func (r *rawReader) skip(buffered *bufio.Reader, bytes int64) error {
	// The last byte is read, since a seek beyond the end would succeed.
	if unread := bytes - int64(buffered.Buffered()) - 1; unread > 0 {
		if _, err := r.file.Seek(unread, io.SeekCurrent); err != nil {
			return fmt.Errorf("going to the checkpoint's place: %w", withoutPath(err))
		}
		const step = 1 << 30 // fits any int
		for left := unread; left > 0 && r.report != nil; left -= step {
			r.report(int(min(left, step)))
		}
		bytes -= unread
	}
	return discard(buffered, bytes)
}
