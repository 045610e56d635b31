package faulty

import (
	"bytes"
	"io"
	"os"
	"syscall"
)

type file struct {
	*inode
	process *Process
	path    string
	flag    int
	closed  bool
}

// call fails for a file that is closed, or was opened with the access mode barred.
func (f *file) call(name string, barred int, body func(attempt) error) error {
	return f.process.call(name, f.path, func(try attempt) error {
		if f.closed {
			return os.ErrClosed
		} else if f.flag&(os.O_RDONLY|os.O_WRONLY|os.O_RDWR) == barred {
			return syscall.EBADF
		}
		return body(try)
	})
}

const noMode = -1

func (f *file) ReadAt(into []byte, offset int64) (n int, err error) {
	err = f.call("read", os.O_WRONLY, func(attempt) error {
		n = copy(into, f.cached[min(int(offset), len(f.cached)):])
		return nil
	})
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.call("write", os.O_RDONLY, func(try attempt) error {
		n = try(Write, len(data))
		if d := f.process.disk; d.capacity > 0 {
			end := int64(len(f.cached)) + max(0, d.capacity-d.used())
			n = min(n, int(max(0, end-offset)))
		}
		if n > 0 {
			f.change(change{offset: int(offset), data: bytes.Clone(data[:n])})
		}
		if n < len(data) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f *file) Size() (size int64, err error) {
	err = f.call("stat", noMode, func(attempt) error {
		size = int64(len(f.cached))
		return nil
	})
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.call("truncate", os.O_RDONLY, func(try attempt) error {
		if try(Truncate, 1) == 1 {
			f.change(change{offset: int(size), truncates: true})
		}
		return nil
	})
}

func (f *file) Sync() error {
	return f.call("sync", noMode, func(try attempt) error {
		f.sync(try(Sync, len(f.unsynced)))
		return nil
	})
}

func (f *file) Close() error {
	return f.call("close", noMode, func(attempt) error {
		f.closed = true
		return nil
	})
}
