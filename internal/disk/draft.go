package disk

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
)

// DraftSuffix ends the name of a file that is not yet whole.
const DraftSuffix = ".draft"

// Draft is a file that appears whole or not at all. Errors of writing show at Commit.
type Draft struct {
	*bufio.Writer
	fs   FS
	path string
	file File
}

// NewDraft begins the file at path. The caller commits or discards it.
func NewDraft(fs FS, path string) (*Draft, error) {
	file, err := fs.Open(path+DraftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	return &Draft{bufio.NewWriterSize(io.NewOffsetWriter(file, 0), 32<<10), fs, path, file}, nil
}

// Commit returns when the file is on disk under its name.
func (d *Draft) Commit() error {
	err := d.Flush()
	if err == nil {
		err = d.file.Sync()
	}
	if err = errors.Join(err, d.file.Close()); err == nil {
		err = d.fs.Rename(d.path+DraftSuffix, d.path)
	}
	if err != nil {
		_ = d.fs.Remove(d.path + DraftSuffix) // it gives back its space
		return err
	}
	return d.fs.SyncDir(filepath.Dir(d.path))
}

// Discard removes the draft, as far as it can.
func (d *Draft) Discard() { _, _ = d.file.Close(), d.fs.Remove(d.path+DraftSuffix) }

// WriteWhole is a draft with some content, committed.
func WriteWhole(fs FS, path string, content []byte) error {
	d, err := NewDraft(fs, path)
	if err != nil {
		return err
	}
	_, _ = d.Write(content)
	return d.Commit()
}

// ReadWhole returns a file's content.
func ReadWhole(fs FS, path string) ([]byte, error) {
	file, err := fs.Open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	return content, errors.Join(err, file.Close())
}
