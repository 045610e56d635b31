// Package faulty is a file system in memory for simulating crashes. It keeps what
// [disk.FS] promises and as little else as a seed decides. It is safe for concurrent use.
package faulty

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
)

// Disk outlasts the processes that use it.
type Disk struct {
	mu        sync.Mutex
	random    *rand.Rand
	capacity  int64
	dirs      map[string]bool
	names     map[string]*inode // as processes see them
	durable   map[string]*inode
	unsynced  []renaming
	locks     map[string]*lock
	processes []*Process
}

// renaming without from is a creation, and without to a removal.
type renaming struct {
	from, to string
	*inode
}

func (r renaming) apply(names map[string]*inode) {
	if r.to == "" || names[r.from] == r.inode {
		delete(names, r.from)
	}
	if r.to != "" {
		names[r.to] = r.inode
	}
}

// New returns an empty disk without a limit. Only the root and "." exist.
func New(seed uint64) *Disk {
	return &Disk{
		random: rand.New(rand.NewPCG(seed, 0)), dirs: map[string]bool{},
		names: map[string]*inode{}, durable: map[string]*inode{}, locks: map[string]*lock{},
	}
}

// Boot starts a process. It sees what earlier ones have written, synced or not.
func (d *Disk) Boot() *Process {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := &Process{disk: d}
	d.processes = append(d.processes, p)
	return p
}

// LosePower kills every process, and keeps an arbitrary part of what is not synced.
func (d *Disk) LosePower() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.processes {
		p.die()
	}
	for _, r := range d.unsynced {
		if d.random.IntN(2) == 0 {
			r.apply(d.durable)
		}
	}
	d.names, d.unsynced, d.processes = maps.Clone(d.durable), nil, nil
	for _, path := range slices.Sorted(maps.Keys(d.names)) {
		d.names[path].losePower(d.random)
	}
}

// SetCapacity limits the sum of the files' sizes, or lifts the limit if it is 0. A
// write that does not fit is cut short, with syscall.ENOSPC.
func (d *Disk) SetCapacity(size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = size
}

// Used is the sum of the files' sizes.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used()
}

func (d *Disk) used() (size int64) {
	for _, file := range d.names {
		size += int64(len(file.cached))
	}
	return size
}

// Paths returns those of all files, sorted.
func (d *Disk) Paths() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.names))
}

// Read returns a file as a process would see it.
func (d *Disk) Read(path string) (content []byte, exists bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, exists := d.names[filepath.Clean(path)]
	if !exists {
		return nil, false
	}
	return bytes.Clone(file.cached), true
}

// Corrupt replaces a file's content for good by what damage makes of it. It reports
// whether the file exists.
func (d *Disk) Corrupt(path string, damage func(content []byte) []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, exists := d.names[filepath.Clean(path)]
	if exists {
		content := damage(file.cached)
		*file = inode{cached: bytes.Clone(content), durable: bytes.Clone(content)}
	}
	return exists
}

func (d *Disk) hasDir(dir string) bool { return d.dirs[dir] || filepath.Dir(dir) == dir }

func (d *Disk) rename(r renaming) {
	r.apply(d.names)
	d.unsynced = append(d.unsynced, r)
}

func (d *Disk) syncDir(dir string) {
	d.unsynced = slices.DeleteFunc(d.unsynced, func(r renaming) bool {
		inside := r.from != "" && filepath.Dir(r.from) == dir || r.to != "" && filepath.Dir(r.to) == dir
		if inside {
			r.apply(d.durable)
		}
		return inside
	})
}
