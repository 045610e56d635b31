package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/internal/recoverypb"
)

// Snapshot is a checkpoint with those that it builds on, all found intact. It is safe
// for concurrent use. A nil Snapshot is the start of the job, and has no records.
type Snapshot struct {
	Number uint64
	// Final says that the pipeline has run to its end.
	Final        bool
	Cursors      journal.Cursors
	SharedOffset uint64

	fs    disk.FS
	chain []*stored // from the base on
}

// stored is the index of one file.
type stored struct {
	*recoverypb.Checkpoint
	path     string
	size     int64
	sections map[string][]blockPlace
	end      *recoverypb.End
}

type blockPlace struct {
	in     *stored
	offset int64
	shard  int
}

// Load returns the newest checkpoint of a pipeline that is intact, or nil. It tells
// warn of those that it passes over.
func (d *Dir) Load(pipeline int, log *journal.Log, warn func(string)) (*Snapshot, error) {
	scanned, faults := map[uint64]*stored{}, map[uint64]error{}
	scan := func(number uint64) (*stored, error) {
		if scanned[number] == nil && faults[number] == nil {
			scanned[number], faults[number] = d.scan(pipeline, number)
		}
		return scanned[number], faults[number]
	}
	var damage error
	for _, number := range slices.Backward(d.numbers[pipeline]) {
		chain, err := chainOf(number, scan)
		if errors.Is(err, recoverypb.ErrDamaged) || errors.Is(err, os.ErrNotExist) {
			damage = err
			continue
		} else if err != nil {
			return nil, err
		}
		newest := chain[len(chain)-1]
		if damage != nil {
			warn(fmt.Sprintf("%v; falling back to %s", damage, newest.path))
		}
		return &Snapshot{
			Number: number, Final: newest.GetFinal(), Cursors: cursorsOf(newest.end), SharedOffset: newest.end.GetSharedOffset(), fs: d.FS, chain: chain,
		}, nil
	}
	// A pipeline keeps all its entries until its second base. What the log has dropped by then is of others.
	maps.DeleteFunc(faults, func(number uint64, err error) bool { return number == 1 || err == nil })
	if len(faults) > 0 && log.Pruned() {
		return nil, fmt.Errorf("%w; no earlier checkpoint is intact, and the replay log no longer reaches back to the start", damage)
	} else if damage != nil {
		warn(fmt.Sprintf("%v; no earlier checkpoint is intact, so falling back to the start of the input", damage))
	}
	return nil, nil
}

func chainOf(number uint64, scan func(uint64) (*stored, error)) (chain []*stored, err error) {
	newest, err := scan(number)
	if err != nil {
		return nil, err
	}
	for n := newest.GetBase(); n < number; n++ {
		file, err := scan(n)
		if err != nil {
			return nil, err
		}
		chain = append(chain, file)
	}
	return append(chain, newest), nil
}

func cursorsOf(end *recoverypb.End) journal.Cursors {
	cursors := journal.Cursors{}
	for _, c := range end.GetCursors() {
		cursors[string(c.GetStream())] = c.GetEntries()
	}
	return cursors
}

// scan checks every checksum, since a restore that has begun cannot fall back.
func (d *Dir) scan(pipeline int, number uint64) (*stored, error) {
	path := d.pathOf(pipeline, number)
	file, r, header, err := openFile(d.FS, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	s := &stored{Checkpoint: header.GetCheckpoint(), path: path, size: r.Size, sections: map[string][]blockPlace{}}
	if s.GetNumber() != number || s.GetJob() != d.Job.GetId() {
		return nil, fmt.Errorf("%s has been renamed, or is of another job; move it away", path)
	}
	var part recoverypb.Part
	for blocks := uint64(0); ; blocks++ {
		offset := r.Offset
		if err := r.Next(&part); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if s.end = part.GetEnd(); s.end == nil {
			section := string(part.GetBlock().GetSection())
			s.sections[section] = append(s.sections[section], blockPlace{s, offset, int(part.GetBlock().GetShard())})
		} else if s.end.GetBlocks() != blocks || r.More() {
			return nil, fmt.Errorf("%s: %w: it has more or fewer parts than it says", path, recoverypb.ErrDamaged)
		} else {
			return s, nil
		}
	}
}

// Cursor returns how many entries of a stream the checkpoint has used.
func (s *Snapshot) Cursor(stream string) uint64 {
	if s == nil {
		return 0
	}
	return s.Cursors[stream]
}

// Replay has read take each record of a section since the base, shard by shard and in
// order. Owns picks the shards, and may be nil for all.
func (s *Snapshot) Replay(section string, owns func(shard int) bool, read func(*pack.Decoder)) error {
	if s == nil {
		return nil
	}
	var blocks []blockPlace
	for _, file := range s.chain {
		blocks = append(blocks, file.sections[section]...)
	}
	blocks = slices.DeleteFunc(blocks, func(b blockPlace) bool { return b.shard >= 0 && owns != nil && !owns(b.shard) })
	slices.SortStableFunc(blocks, func(a, b blockPlace) int { return a.shard - b.shard })
	return s.read(blocks, read)
}

// Latest is Replay for a section that every checkpoint has whole.
func (s *Snapshot) Latest(section string, read func(*pack.Decoder)) error {
	if s == nil {
		return nil
	}
	return s.read(s.chain[len(s.chain)-1].sections[section], read)
}

func (s *Snapshot) read(blocks []blockPlace, read func(*pack.Decoder)) error {
	var r recoverypb.Reader
	for len(blocks) > 0 {
		from := blocks[0].in
		file, err := s.fs.Open(from.path, os.O_RDONLY)
		if err != nil {
			return err
		}
		for r.File, r.Size = file, from.size; len(blocks) > 0 && blocks[0].in == from && err == nil; blocks = blocks[1:] {
			r.Offset = blocks[0].offset
			err = readBlock(&r, read)
		}
		if _ = file.Close(); err != nil {
			return fmt.Errorf("restoring from %s: %w", from.path, err)
		}
	}
	return nil
}

func readBlock(r *recoverypb.Reader, read func(*pack.Decoder)) error {
	var part recoverypb.Part
	d := pack.Decoder{Err: r.Next(&part)}
	for d.Buf = part.GetBlock().GetRecords(); d.Err == nil && d.More(); {
		read(&d)
	}
	return d.Err
}
