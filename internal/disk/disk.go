// Package disk is the file system of whatever must survive a crash. A test can put
// a faulty one in its place.
package disk

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// FS promises no more than a real one does after a loss of power: a file's bytes
// are safe once it is synced, and a name once its directory is.
type FS interface {
	// Open takes the flags of [os.OpenFile], but for os.O_APPEND.
	Open(path string, flag int) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// MakeDir makes a directory and its parents for good, unless they exist.
	MakeDir(dir string) error
	SyncDir(dir string) error
	// Lock returns [ErrLocked] if a process that is still alive has the file.
	Lock(path string) (io.Closer, error)
}

// File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// ErrLocked is the error of a lock that is taken.
var ErrLocked = errors.New("another process is using it")

type key struct{}

// With returns a context in which fs is the file system.
func With(ctx context.Context, fs FS) context.Context { return context.WithValue(ctx, key{}, fs) }

// Of returns the file system of ctx, which is the real one unless [With] has set another.
func Of(ctx context.Context) FS {
	if fs, ok := ctx.Value(key{}).(FS); ok {
		return fs
	}
	return system{}
}

type system struct{}

type systemFile struct{ *os.File }

func (f systemFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (system) Open(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o666)
	if err != nil {
		return nil, err
	}
	return systemFile{file}, nil
}

func (system) Rename(from, to string) error { return os.Rename(from, to) }
func (system) Remove(path string) error     { return os.Remove(path) }

func (system) List(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (s system) MakeDir(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) || parent == dir {
		return os.MkdirAll(dir, 0o777) // for its error
	}
	if err := s.MakeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return s.SyncDir(parent)
}

func (system) SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no way to
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (system) Lock(path string) (io.Closer, error) {
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	return lock, err
}

// SegmentBytes returns the size at which a log on the file system of ctx starts a new
// file, or 0 for the usual. A simulation wants it small.
func SegmentBytes(ctx context.Context) int64 {
	if fs, ok := Of(ctx).(interface{ SegmentBytes() int64 }); ok {
		return fs.SegmentBytes()
	}
	return 0
}
