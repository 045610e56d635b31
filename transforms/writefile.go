package transforms

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/native"
)

const checkedTailBytes = 4096

type filePosition struct {
	Bytes int64 `json:"bytes"`
	// Tail is the CRC-32 of the last checkedTailBytes of them.
	Tail uint32 `json:"tail"`
}

// exactFile has each line once, whatever crashes. It leaves alone what an earlier
// process wrote after the checkpoint, as far as that is right, so that a program
// that follows the file sees nothing twice.
type exactFile struct {
	file    disk.File
	buffer  *bufio.Writer
	syncDir func() error

	offset    int64
	inherited int64 // the end of what is still to be compared
	tail, old []byte
}

func resumeFile(ctx context.Context, path string, r *native.Recovery) (lineWriter, error) {
	at, err := restore(r.Saved, func(s savedSink) *filePosition { return s.File })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	fs, flag := disk.Of(ctx), os.O_RDWR
	if at.Bytes == 0 {
		flag |= os.O_CREATE
	}
	if !r.Resumed && r.Saved == nil {
		flag |= os.O_TRUNC
	}
	f := &exactFile{offset: at.Bytes, syncDir: sync.OnceValue(func() error { return fs.SyncDir(filepath.Dir(path)) })}
	if f.file, err = fs.Open(path, flag); at.Bytes > 0 && errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, notAsWritten("is missing", at))
	} else if err != nil {
		return nil, err
	}
	if err = f.check(at); err == nil && flag&os.O_TRUNC != 0 {
		err = f.sync() // or another job's results could come back
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Join(err, f.file.Close()))
	}
	f.buffer, r.Save = bufio.NewWriterSize(f, writeBufferBytes), f.save
	return f, nil
}

func notAsWritten(how string, at filePosition) error {
	return fmt.Errorf("the file %s, though the job has written %d bytes to it; put it back, or remove the checkpoints to start again", how, at.Bytes)
}

func (f *exactFile) check(at filePosition) (err error) {
	if f.inherited, err = f.file.Size(); err != nil || at.Bytes == 0 {
		return err
	}
	if f.inherited < at.Bytes {
		return notAsWritten(fmt.Sprintf("has only %d bytes", f.inherited), at)
	}
	f.tail = make([]byte, min(at.Bytes, checkedTailBytes))
	if n, err := f.file.ReadAt(f.tail, at.Bytes-int64(len(f.tail))); n < len(f.tail) {
		return err
	}
	if crc32.ChecksumIEEE(f.tail) != at.Tail {
		return notAsWritten("has other content", at)
	}
	return nil
}

// Write takes what the buffer lets go.
func (f *exactFile) Write(data []byte) (int, error) {
	same, err := f.skipInherited(data)
	if err == nil && same < len(data) {
		if err = f.cut(); err == nil {
			_, err = f.file.WriteAt(data[same:], f.offset)
		}
	}
	if err != nil {
		return 0, err
	}
	f.offset += int64(len(data) - same)
	f.tail = append(f.tail, data[max(0, len(data)-checkedTailBytes):]...)
	f.tail = slices.Delete(f.tail, 0, max(0, len(f.tail)-checkedTailBytes))
	return len(data), nil
}

// skipInherited moves past the start of data that the file has already.
func (f *exactFile) skipInherited(data []byte) (same int, err error) {
	if same = int(min(int64(len(data)), f.inherited-f.offset)); same <= 0 {
		return 0, nil
	}
	f.old = slices.Grow(f.old[:0], same)[:same]
	if n, err := f.file.ReadAt(f.old, f.offset); n < same {
		return 0, err
	}
	if !bytes.HasPrefix(data, f.old) {
		for same = 0; data[same] == f.old[same]; {
			same++
		}
	}
	f.offset += int64(same)
	return same, nil
}

// cut removes the inherited bytes that have not come again.
func (f *exactFile) cut() error {
	if f.inherited <= f.offset {
		return nil
	}
	f.inherited = f.offset
	return f.file.Truncate(f.offset)
}

func (f *exactFile) save(final bool) (native.Kept, error) {
	err := f.flush()
	if err == nil && final {
		err = f.cut()
	}
	if err != nil {
		return native.Kept{}, err
	}
	return savedSink{File: &filePosition{f.offset, crc32.ChecksumIEEE(f.tail)}}.keep(native.Kept{Sync: f.sync})
}

func (f *exactFile) sync() error {
	if err := f.file.Sync(); err != nil {
		return err
	}
	return f.syncDir()
}

func (f *exactFile) write(line []byte) error {
	_, err := f.buffer.Write(line)
	return err
}

func (f *exactFile) flush() error { return f.buffer.Flush() }

func (f *exactFile) close() error {
	_ = f.flush() // only a failed job leaves anything here
	return f.file.Close()
}

// CheckOutput implements [native.Checked] for files. A broker may drop old messages.
func (f *writeFn) CheckOutput(ctx context.Context, saved []byte) error {
	at, err := restore(saved, func(s savedSink) *filePosition { return cmp.Or(s.File, new(filePosition)) })
	if err != nil || at.Bytes == 0 {
		return err
	} else if isStream(f.Path) {
		return errors.New("it wrote its results to a file")
	}
	file, err := disk.Of(ctx).Open(f.Path, os.O_RDONLY)
	if err == nil {
		err = errors.Join((&exactFile{file: file}).check(at), file.Close())
	} else if errors.Is(err, os.ErrNotExist) {
		err = notAsWritten("is missing", at)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}
