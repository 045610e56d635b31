// Package recoverypb holds the format of checkpoints and replay logs.
package recoverypb

//go:generate protoc -I ../.. --go_out=../.. --go_opt=paths=source_relative internal/recoverypb/recovery.proto

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
)

// Version is the format that is written, and the newest that is read.
const Version = 1

const (
	magic      = "tiebeam recovery\n"
	frameStart = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamaged is wrapped by the error for bytes that are not as they were written.
var ErrDamaged = errors.New("it is damaged")

// CheckVersion returns an error for a format that cannot be read.
func CheckVersion(version uint32) error {
	switch {
	case version == 0:
		return fmt.Errorf("%w: it has no format version", ErrDamaged)
	case version > Version:
		return fmt.Errorf("it has format version %d, and this Tiebeam reads up to %d; upgrade Tiebeam", version, Version)
	}
	return nil
}

// Start returns the first bytes of a file. It gives h the version unless it has one.
func Start(h *Header) ([]byte, error) {
	if h.Version == 0 {
		h.Version = Version
	}
	return AppendFrame([]byte(magic), h)
}

// AppendFrame appends m, which must not be empty.
func AppendFrame(dst []byte, m proto.Message) ([]byte, error) {
	start := len(dst)
	dst, err := proto.MarshalOptions{}.MarshalAppend(append(dst, make([]byte, frameStart)...), m)
	if err != nil {
		return nil, err
	}
	payload := dst[start+frameStart:]
	if len(payload) > math.MaxInt32 {
		return nil, errors.New("a single record is larger than 2 GiB")
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(payload)))
	binary.LittleEndian.PutUint32(dst[start+4:], crc32.Checksum(payload, castagnoli))
	return dst, nil
}

// Reader reads the frames of a file from Offset up to Size.
type Reader struct {
	File         io.ReaderAt
	Offset, Size int64

	buffer []byte
}

// Header reads the start of the file.
func (r *Reader) Header() (*Header, error) {
	start, err := r.read(int64(len(magic)))
	if err != nil {
		return nil, err
	}
	if string(start) != magic {
		return nil, fmt.Errorf("%w: it does not start like a checkpoint or a log", ErrDamaged)
	}
	h := new(Header)
	if err := r.Next(h); err != nil {
		return nil, err
	}
	return h, CheckVersion(h.GetVersion())
}

// More reports whether any bytes are left.
func (r *Reader) More() bool { return r.Offset < r.Size }

// Next reads a frame into m. After an error, Offset is still that of the frame.
func (r *Reader) Next(m proto.Message) (err error) {
	offset := r.Offset
	defer func() {
		if err != nil {
			r.Offset = offset
		}
	}()
	start, err := r.read(frameStart)
	if err != nil {
		return err
	}
	checksum := binary.LittleEndian.Uint32(start[4:])
	payload, err := r.read(int64(binary.LittleEndian.Uint32(start)))
	if err != nil {
		return err
	}
	if len(payload) == 0 || crc32.Checksum(payload, castagnoli) != checksum || proto.Unmarshal(payload, m) != nil {
		return fmt.Errorf("%w: the checksum at byte %d is wrong", ErrDamaged, offset)
	}
	return nil
}

func (r *Reader) read(n int64) ([]byte, error) {
	if n > r.Size-r.Offset || n > math.MaxInt32 {
		return nil, fmt.Errorf("%w: it ends too soon, at byte %d", ErrDamaged, r.Size)
	}
	r.buffer = slices.Grow(r.buffer[:0], int(n))[:n]
	if read, err := r.File.ReadAt(r.buffer, r.Offset); read < len(r.buffer) {
		return nil, err
	}
	r.Offset += n
	return r.buffer, nil
}
