package faulty

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tiebeam/tiebeam/internal/disk"
)

// ErrDead is the error of every call of a process that has died.
var ErrDead = errors.New("the process has died")

// Kind is a kind of operation that changes the disk.
type Kind string

// The kinds. Opening with os.O_TRUNC a file that exists is a Truncate.
const (
	Create   Kind = "create"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Sync     Kind = "sync"
	Rename   Kind = "rename"
	Remove   Kind = "remove"
	MakeDir  Kind = "mkdir"
	SyncDir  Kind = "syncdir"
)

// Operation is one change of the disk. The path of a Rename is the new one.
type Operation struct {
	Kind Kind
	Path string
}

// Process is the [disk.FS] of one process.
type Process struct {
	disk *Disk
	// The disk's mutex guards the rest.
	operations, fatal int
	died              func(Operation)
	dead              bool
}

// DieAt kills the process at its n-th operation from now, counting from 1. That one
// takes effect wholly, partly or not at all, and calls died, if set, before it fails.
func (p *Process) DieAt(n int, died func(Operation)) {
	p.disk.mu.Lock()
	defer p.disk.mu.Unlock()
	p.fatal, p.died = p.operations+n, died
}

// Kill ends the process now. What it has not synced stays in the cache, and at risk.
func (p *Process) Kill() {
	p.disk.mu.Lock()
	defer p.disk.mu.Unlock()
	p.die()
}

// Operations returns how many the process has begun.
func (p *Process) Operations() int {
	p.disk.mu.Lock()
	defer p.disk.mu.Unlock()
	return p.operations
}

func (p *Process) die() {
	p.dead = true
	maps.DeleteFunc(p.disk.locks, func(_ string, l *lock) bool { return l.owner == p })
}

// attempt begins an operation of some steps, and returns how many take effect.
type attempt func(kind Kind, steps int) int

// call runs body with the disk locked, unless the process is dead.
func (p *Process) call(name, path string, body func(attempt) error) error {
	var fatal Operation
	err := ErrDead
	p.disk.mu.Lock()
	if !p.dead {
		err = body(func(kind Kind, steps int) int {
			if p.operations++; p.operations != p.fatal {
				return steps
			}
			fatal = Operation{kind, path}
			p.die()
			return []int{0, p.disk.random.IntN(steps + 1), steps}[p.disk.random.IntN(3)]
		})
	}
	died := p.died
	p.disk.mu.Unlock()
	if fatal.Kind != "" {
		if err = ErrDead; died != nil {
			died(fatal)
		}
	}
	if err != nil {
		return &os.PathError{Op: name, Path: path, Err: err}
	}
	return nil
}

// Open implements [disk.FS].
func (p *Process) Open(path string, flag int) (disk.File, error) {
	d, f := p.disk, &file{process: p, path: filepath.Clean(path), flag: flag}
	err := p.call("open", f.path, func(try attempt) error {
		switch f.inode = d.names[f.path]; {
		case d.hasDir(f.path):
			return syscall.EISDIR
		case f.inode == nil && (flag&os.O_CREATE == 0 || !d.hasDir(filepath.Dir(f.path))):
			return os.ErrNotExist
		case f.inode == nil:
			if f.inode = new(inode); try(Create, 1) == 1 {
				d.rename(renaming{to: f.path, inode: f.inode})
			}
		case flag&os.O_EXCL != 0:
			return os.ErrExist
		case flag&os.O_TRUNC != 0 && try(Truncate, 1) == 1:
			f.change(change{truncates: true})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Rename implements [disk.FS].
func (p *Process) Rename(from, to string) error {
	d, from, to := p.disk, filepath.Clean(from), filepath.Clean(to)
	return p.call("rename", to, func(try attempt) error {
		if d.names[from] == nil || !d.hasDir(filepath.Dir(to)) {
			return os.ErrNotExist
		}
		if try(Rename, 1) == 1 {
			d.rename(renaming{from, to, d.names[from]})
		}
		return nil
	})
}

// Remove implements [disk.FS], for files.
func (p *Process) Remove(path string) error {
	d, path := p.disk, filepath.Clean(path)
	return p.call("remove", path, func(try attempt) error {
		if d.names[path] == nil {
			return os.ErrNotExist
		}
		if try(Remove, 1) == 1 {
			d.rename(renaming{from: path, inode: d.names[path]})
		}
		return nil
	})
}

// List implements [disk.FS].
func (p *Process) List(dir string) (names []string, err error) {
	d, dir := p.disk, filepath.Clean(dir)
	err = p.call("open", dir, func(attempt) error {
		if !d.hasDir(dir) {
			return os.ErrNotExist
		}
		for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(d.names)), maps.Keys(d.dirs)) {
			if filepath.Dir(path) == dir {
				names = append(names, filepath.Base(path))
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// MakeDir implements [disk.FS].
func (p *Process) MakeDir(dir string) error {
	d, dir := p.disk, filepath.Clean(dir)
	return p.call("mkdir", dir, func(try attempt) error {
		var missing []string
		for path := dir; !d.hasDir(path); path = filepath.Dir(path) {
			if missing = append(missing, path); d.names[path] != nil {
				return syscall.ENOTDIR
			}
		}
		if slices.Reverse(missing); len(missing) > 0 {
			for _, path := range missing[:try(MakeDir, len(missing))] {
				d.dirs[path] = true
			}
		}
		return nil
	})
}

// SyncDir implements [disk.FS].
func (p *Process) SyncDir(dir string) error {
	d, dir := p.disk, filepath.Clean(dir)
	return p.call("sync", dir, func(try attempt) error {
		if !d.hasDir(dir) {
			return os.ErrNotExist
		}
		if try(SyncDir, 1) == 1 {
			d.syncDir(dir)
		}
		return nil
	})
}

type lock struct {
	owner *Process
	path  string
}

// Lock implements [disk.FS]. It makes no file.
func (p *Process) Lock(path string) (io.Closer, error) {
	d, l := p.disk, &lock{p, filepath.Clean(path)}
	return l, p.call("lock", l.path, func(attempt) error {
		if !d.hasDir(filepath.Dir(l.path)) {
			return os.ErrNotExist
		} else if d.locks[l.path] != nil {
			return disk.ErrLocked
		}
		d.locks[l.path] = l
		return nil
	})
}

func (l *lock) Close() error {
	return l.owner.call("unlock", l.path, func(attempt) error {
		if locks := l.owner.disk.locks; locks[l.path] == l {
			delete(locks, l.path)
		}
		return nil
	})
}
