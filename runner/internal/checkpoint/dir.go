// Package checkpoint stores the state of pipelines. It knows no operators: to it,
// state is named sections of records.
//
// Each checkpoint is a file, which appears whole or not at all. A base holds all
// state, and each checkpoint after it only what has changed:
//
//	1-0000000007.checkpoint  1-0000000008.checkpoint  1-0000000009.checkpoint
//	base                     changes                  changes
//
// The first number is that of the connected pipeline, which has a series of its own.
package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/recoverypb"
)

const jobName = "job"

var (
	fileName = regexp.MustCompile(`^(\d{1,9})-(\d{10})\.checkpoint$`)
	ownName  = regexp.MustCompile(`^(\d+-\d{10}\.checkpoint|\d{10}\.log)$`)
)

// Dir is a directory that belongs to one job: its checkpoints, its log, or both.
type Dir struct {
	FS   disk.FS
	Path string
	// Job is nil until the directory has been claimed.
	Job *recoverypb.Job
	// Used says that it has a checkpoint or a log.
	Used bool

	lock    io.Closer
	numbers map[int][]uint64 // of the checkpoints, by pipeline
}

// Open makes the directory if need be, and keeps other processes out of it.
func Open(fs disk.FS, path string) (d *Dir, err error) {
	d = &Dir{FS: fs, Path: path, numbers: map[int][]uint64{}}
	if err := fs.MakeDir(path); err != nil {
		return nil, err
	}
	if d.lock, err = fs.Lock(filepath.Join(path, "lock")); err != nil {
		return nil, err
	}
	if err := d.survey(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dir) survey() error {
	// A process may have died between a rename and its sync, and this one will build on what it sees.
	if err := d.FS.SyncDir(d.Path); err != nil {
		return err
	}
	names, err := d.FS.List(d.Path)
	if err != nil {
		return err
	}
	for _, name := range names {
		if whole, isDraft := strings.CutSuffix(name, disk.DraftSuffix); isDraft && (whole == jobName || ownName.MatchString(whole)) {
			if err := d.FS.Remove(filepath.Join(d.Path, name)); err != nil {
				return err
			}
		}
		d.Used = d.Used || ownName.MatchString(name)
		if m := fileName.FindStringSubmatch(name); m != nil {
			pipeline, _ := strconv.Atoi(m[1])
			number, _ := strconv.ParseUint(m[2], 10, 64)
			d.numbers[pipeline] = append(d.numbers[pipeline], number)
		}
	}
	if d.Job, err = ReadJob(d.FS, d.Path); errors.Is(err, os.ErrNotExist) && !d.Used {
		return nil
	} else if errors.Is(err, os.ErrNotExist) || errors.Is(err, recoverypb.ErrDamaged) {
		return fmt.Errorf("%w; without that file nothing shows whose checkpoints these are, so restore it, or start over with a new directory", err)
	}
	return err
}

// ReadJob returns what a directory belongs to.
func ReadJob(fs disk.FS, dir string) (*recoverypb.Job, error) {
	path := filepath.Join(dir, jobName)
	file, _, header, err := openFile(fs, path)
	if err != nil {
		return nil, err
	}
	if _ = file.Close(); header.GetJob() == nil {
		return nil, fmt.Errorf("%s: %w: it describes no job", path, recoverypb.ErrDamaged)
	}
	return header.GetJob(), nil
}

func openFile(fs disk.FS, path string) (file disk.File, rest *recoverypb.Reader, header *recoverypb.Header, err error) {
	if file, err = fs.Open(path, os.O_RDONLY); err != nil {
		return nil, nil, nil, err
	}
	rest = &recoverypb.Reader{File: file}
	if rest.Size, err = file.Size(); err == nil {
		header, err = rest.Header()
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, rest, header, nil
}

// Claim gives a new directory to a job.
func (d *Dir) Claim(job *recoverypb.Job) error {
	content, err := recoverypb.Start(&recoverypb.Header{Job: job})
	if d.Job = job; err != nil {
		return err
	}
	return disk.WriteWhole(d.FS, filepath.Join(d.Path, jobName), content)
}

// Close lets the next process in.
func (d *Dir) Close() { _ = d.lock.Close() } // the lock also ends with the process

func (d *Dir) pathOf(pipeline int, number uint64) string {
	return filepath.Join(d.Path, fmt.Sprintf("%d-%010d.checkpoint", pipeline, number))
}
