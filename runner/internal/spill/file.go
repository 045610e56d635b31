package spill

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"weak"
)

// File is a temporary file. It has no name where the system allows that, and is
// closed, which frees its space, once no Extent points into it.
type File struct{ file *os.File }

// Extent is a range of a file.
type Extent struct {
	file           *File
	Offset, Length int64
}

// rollAt is the size at which a writer starts a new file, so that a streaming
// job gives back the space of windows that have fired.
const rollAt = 256 << 20

// Writer appends to spill files. Its errors show at Flush.
type Writer struct {
	budget  *Budget
	file    *File
	buffer  *bufio.Writer
	offset  int64
	scratch []byte
}

// Begin readies the writer for one spill, all of which goes to one file.
func (w *Writer) Begin() error {
	if w.file != nil && w.offset < rollAt {
		return nil
	}
	file, err := w.budget.create()
	if err != nil {
		return fmt.Errorf("spilling to disk: %w", err)
	}
	w.file, w.buffer, w.offset = file, bufio.NewWriterSize(file.file, 64<<10), 0
	return nil
}

// Offset is where the next write goes.
func (w *Writer) Offset() int64 { return w.offset }

// Since returns what has been written from offset on.
func (w *Writer) Since(offset int64) Extent { return Extent{w.file, offset, w.offset - offset} }

// Number writes n.
func (w *Writer) Number(n uint64) { w.write(binary.AppendUvarint(w.buffer.AvailableBuffer(), n)) }

// Bytes writes b with its length.
func (w *Writer) Bytes(b []byte) {
	w.Number(uint64(len(b)))
	w.write(b)
}

// Value writes v, which has the type of c.
func (w *Writer) Value(c Codec, v any) (err error) {
	w.scratch, err = c.append(w.scratch[:0], v)
	w.Bytes(w.scratch)
	return err
}

func (w *Writer) write(b []byte) {
	_, _ = w.buffer.Write(b) // the buffer keeps its first error
	w.offset += int64(len(b))
}

// Flush makes what has been written readable.
func (w *Writer) Flush() error {
	if err := w.buffer.Flush(); err != nil {
		return fmt.Errorf("spilling to disk: %w", err)
	}
	return nil
}

// Reader reads an extent. After an error it returns zero values.
type Reader struct {
	extent  Extent
	buffer  *bufio.Reader
	scratch []byte
	Err     error
}

// Open returns a reader at the start of e. Any number can be open at once.
func (e Extent) Open() *Reader { return e.OpenAmong(1) }

// OpenAmong is Open for one of so many readers that should together take the memory of one.
func (e Extent) OpenAmong(readers int) *Reader {
	return &Reader{extent: e, buffer: bufio.NewReaderSize(io.NewSectionReader(e.file.file, e.Offset, e.Length), min(int(min(e.Length, 16<<10)), max(16<<10/readers, 512)))}
}

// Within returns another range of the same file.
func (r *Reader) Within(offset, length int64) Extent { return Extent{r.extent.file, offset, length} }

// More reports whether anything is left.
func (r *Reader) More() bool {
	_, err := r.buffer.Peek(1)
	if !errors.Is(err, io.EOF) {
		r.check(err)
	}
	return err == nil && r.Err == nil
}

// Number reads what Writer.Number wrote.
func (r *Reader) Number() uint64 {
	n, err := binary.ReadUvarint(r.buffer)
	r.check(err)
	return n
}

// Bytes reads what Writer.Bytes wrote. The result is valid until the next read.
func (r *Reader) Bytes() []byte {
	n := int(min(r.Number(), uint64(r.extent.Length)))
	r.scratch = slices.Grow(r.scratch[:0], n)[:n]
	_, err := io.ReadFull(r.buffer, r.scratch)
	r.check(err)
	return r.scratch
}

// Value reads what Writer.Value wrote.
func (r *Reader) Value(c Codec) any {
	if data := r.Bytes(); r.Err == nil {
		v, err := c.decode(data)
		r.check(err)
		return v
	}
	return nil
}

func (r *Reader) check(err error) {
	if err != nil && r.Err == nil {
		r.Err = fmt.Errorf("reading spilled data: %w", err)
	}
}

func (b *Budget) create() (*File, error) {
	opened, err := os.CreateTemp(b.Dir, "tiebeam-spill-*")
	if err != nil {
		return nil, err
	}
	file := &File{opened}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files = append(slices.DeleteFunc(b.files, func(f weak.Pointer[File]) bool { return f.Value() == nil }), weak.Make(file))
	if os.Remove(opened.Name()) != nil {
		b.names = append(b.names, opened.Name())
	}
	return file, nil
}

// Check reports at once if dir cannot take spill files.
func Check(dir string) error {
	b := Budget{Dir: dir}
	defer b.Close()
	if _, err := b.create(); err != nil {
		return fmt.Errorf("the spill directory cannot be used: %w", err)
	}
	return nil
}

// Close removes all files. The job must have ended.
func (b *Budget) Close() {
	for _, pointer := range b.files {
		if file := pointer.Value(); file != nil {
			_ = file.file.Close() // nobody will read it
		}
	}
	for _, name := range b.names {
		_ = os.Remove(name)
	}
}
