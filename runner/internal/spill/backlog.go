package spill

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// blockSize is the unit in which queues use the disk.
const blockSize = 64 << 10

// Backlog is the disk space of a job's queues. They share the blocks of one file,
// which so grows no larger than what they hold at one time.
type Backlog struct {
	limit int64
	used  atomic.Int64
	files Budget

	mu   sync.Mutex
	file *File
	size int64
	free []int64
}

// NewBacklog returns a backlog that makes its file in dir when it first needs one.
func NewBacklog(dir string, limit int64) *Backlog {
	return &Backlog{limit: limit, files: Budget{Dir: dir}}
}

// Full reports whether the queues together have reached the limit.
func (b *Backlog) Full() bool { return b.used.Load() >= b.limit }

// Close removes the file. The job must have ended.
func (b *Backlog) Close() { b.files.Close() }

func (b *Backlog) allocate() (offset int64, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.free); n > 0 {
		offset, b.free = b.free[n-1], b.free[:n-1]
		return offset, nil
	}
	if b.file == nil {
		if b.file, err = b.files.create(); err != nil {
			return 0, err
		}
	}
	b.size += blockSize
	return b.size - blockSize, nil
}

func (b *Backlog) release(offset int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free = append(b.free, offset)
}

// Queue holds values in order, all but its two ends on disk. One goroutine may
// put while another takes.
type Queue[T any] struct {
	backlog *Backlog
	latest  *pins // of the last call of Encode

	mu         sync.Mutex
	head, tail []byte
	blocks     []int64
	pins       []*pins // one for each value, so that they go when it does
}

// NewQueue returns an empty queue.
func NewQueue[T any](b *Backlog) *Queue[T] {
	return &Queue[T]{backlog: b}
}

// Encode returns what the next Put takes. It fails for a value that refers to itself.
func (q *Queue[T]) Encode(buffer []byte, v T) ([]byte, error) {
	q.latest = new(pins)
	return Codec{reflect.TypeFor[T](), q.latest}.append(buffer[:0], v)
}

const lengthSize = 8

// Put adds an encoded value.
func (q *Queue[T]) Put(encoded []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.used.Add(int64(lengthSize + len(encoded)))
	if len(q.latest.values) == 0 {
		q.latest = nil
	}
	q.pins = append(q.pins, q.latest)
	q.tail = append(binary.LittleEndian.AppendUint64(q.tail, uint64(len(encoded))), encoded...)
	rest := q.tail
	for ; len(rest) >= blockSize; rest = rest[blockSize:] {
		offset, err := q.backlog.allocate()
		if err == nil {
			_, err = q.backlog.file.file.WriteAt(rest[:blockSize], offset)
		}
		if err != nil {
			return fmt.Errorf("spilling a backlog to disk: %w", err)
		}
		q.blocks = append(q.blocks, offset)
	}
	if len(rest) < len(q.tail) {
		q.tail = append(q.tail[:0], rest...)
	}
	return nil
}

// Take removes the oldest value, which must be there.
func (q *Queue[T]) Take() (v T, err error) {
	data, err := q.read(lengthSize)
	if err == nil {
		data, err = q.read(int(binary.LittleEndian.Uint64(data)))
	}
	var decoded any
	if err == nil {
		q.backlog.used.Add(-int64(lengthSize + len(data)))
		decoded, err = Codec{reflect.TypeFor[T](), q.takePins()}.decode(data)
	}
	if err != nil {
		return v, fmt.Errorf("reading a spilled backlog: %w", err)
	}
	return decoded.(T), nil
}

func (q *Queue[T]) takePins() (first *pins) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first, q.pins[0] = q.pins[0], nil
	q.pins = q.pins[1:]
	return first
}

func (q *Queue[T]) read(n int) (data []byte, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.head) < n && len(q.blocks) > 0 {
		end := len(q.head)
		q.head = slices.Grow(q.head, blockSize)[:end+blockSize]
		if _, err := q.backlog.file.file.ReadAt(q.head[end:], q.blocks[0]); err != nil {
			return nil, err
		}
		q.backlog.release(q.blocks[0])
		q.blocks = q.blocks[1:]
	}
	if len(q.head) < n {
		q.head, q.tail = append(q.head, q.tail...), q.tail[:0]
	}
	data, q.head = q.head[:n], q.head[n:]
	return data, nil
}
