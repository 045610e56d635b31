package textfile

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// rawReader reads a file's bytes until its context ends.
type rawReader struct {
	ctx     context.Context
	file    *os.File
	stream  bool
	report  func(int)
	scratch []byte
}

func openRaw(ctx context.Context, path string) (*rawReader, error) {
	raw := &rawReader{ctx: ctx, file: os.Stdin, stream: IsStream(path)}
	raw.report, _ = ctx.Value(progressKey{}).(func(int))
	if path != Stdin {
		var err error
		if raw.file, err = open(ctx, path, os.O_RDONLY); err != nil {
			return nil, withoutPath(err)
		}
	}
	return raw, nil
}

// Create is [os.Create] for writing only. A named pipe that is also open for reading
// does not wait for its reader, and what was written is lost if that comes too late.
func Create(ctx context.Context, path string) (*os.File, error) {
	return open(ctx, path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
}

// open gives up when ctx ends, since a named pipe does not open until its other end does.
func open(ctx context.Context, path string, flag int) (*os.File, error) {
	var file *os.File
	done := make(chan error)
	go func() {
		var err error
		file, err = os.OpenFile(path, flag, 0o666)
		select {
		case done <- err:
		case <-ctx.Done():
			_ = file.Close() // nobody is left to use it
		}
	}()
	select {
	case err := <-done:
		return file, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// withoutPath drops the path, which the caller's message already has.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (r *rawReader) Read(p []byte) (n int, err error) {
	switch {
	case r.ctx.Err() != nil:
		return 0, context.Cause(r.ctx)
	case r.stream:
		n, err = r.readStream(p)
	default:
		n, err = r.file.Read(p)
	}
	if r.report != nil {
		r.report(n)
	}
	return n, withoutPath(err)
}

// readStream reads on another goroutine, since a read of standard input cannot
// be interrupted. After a cancellation that goroutine keeps the scratch buffer.
func (r *rawReader) readStream(p []byte) (int, error) {
	if r.scratch == nil {
		r.scratch = make([]byte, bufferSize)
	}
	var n int
	done := make(chan error, 1)
	into := r.scratch[:min(len(p), bufferSize)]
	go func() {
		var err error
		n, err = r.file.Read(into)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, into[:n]), err
	case <-r.ctx.Done():
		if len(done) > 0 {
			err := <-done
			return copy(p, into[:n]), err
		}
		return 0, context.Cause(r.ctx)
	}
}

func (r *rawReader) close() {
	if r.file != os.Stdin {
		_ = r.file.Close() // nothing was written
	}
}
