package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/term"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/textfile"
)

const unknownSize = -1

// output is a place that a flag names for writing.
type output struct{ flag, location string }

// checkFiles finds the mistakes that should not cost the user their output
// file, and returns the total size of the inputs.
func (sel *selection) checkFiles(outputs ...output) (size int64, err error) {
	outputs = slices.DeleteFunc(append(outputs, output{"--rejects", sel.rejects}), func(o output) bool { return o.location == "" })
	var written []place
	for _, o := range outputs {
		p, err := locate(o.location, broker.Writing)
		if err != nil {
			return 0, err
		}
		if i := slices.IndexFunc(written, p.overlaps); i >= 0 {
			return 0, fmt.Errorf("%s and %s need different files", o.flag, outputs[i].flag)
		}
		written = append(written, p)
	}
	inputs := sel.inputs
	if sel.history != "" {
		if inputs = append(slices.Clip(inputs), sel.history); broker.IsURL(sel.history) {
			return 0, errors.New("--history takes a file, since it must end before any answer can leave")
		}
	}
	var seen []place
	streams := false
	for _, location := range inputs {
		p, err := locate(location, broker.Reading)
		switch {
		case err != nil && sel.replaying:
			streams = true // the runner knows whether the recording has it
		case err != nil:
			return 0, err
		case slices.ContainsFunc(written, p.overlaps):
			return 0, fmt.Errorf("%s is both an input and the output", broker.Name(location))
		case slices.ContainsFunc(seen, p.is):
			return 0, fmt.Errorf("%s is given as an input twice", textfile.DisplayName(broker.Name(location)))
		case p.info == nil || !p.info.Mode().IsRegular():
			streams = true
		default:
			size += p.info.Size()
		}
		seen = append(seen, p)
	}
	if streams {
		return unknownSize, nil
	}
	return size, nil
}

// place identifies a file or a topic.
type place struct {
	name string
	info os.FileInfo // nil unless it is a file that exists
}

func locate(location string, use broker.Use) (p place, err error) {
	switch {
	case broker.IsURL(location):
		p.name = broker.Name(location)
		_, err = broker.Parse(location, use)
	case use == broker.Reading:
		p.info, err = statInput(location)
	case location == "-":
		p.name = location
	default:
		p.info, _ = os.Stat(location)
		p.name, err = filepath.Abs(location)
	}
	return p, err
}

func (p place) is(other place) bool {
	if p.info != nil && other.info != nil {
		return os.SameFile(p.info, other.info)
	}
	return p.name != "" && p.name == other.name
}

// overlaps lets a device, such as /dev/null, serve twice.
func (p place) overlaps(other place) bool {
	return p.is(other) && (p.info == nil || p.info.Mode().IsRegular())
}

func statInput(path string) (os.FileInfo, error) {
	if path == textfile.Stdin {
		return os.Stdin.Stat()
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory; give each file with its own --input", path)
	}
	return info, nil
}

// generateInput writes data to a temporary file, which the caller removes.
func generateInput(ctx context.Context, data func(io.Writer) error) (path string, err error) {
	file, err := os.CreateTemp("", "tiebeam-*.csv")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(data(interruptible{ctx, file}), file.Close())
}

// interruptible is a writer that fails once its context has ended.
type interruptible struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
