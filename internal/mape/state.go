package mape

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/tiebeam/tiebeam/elastic"
)

// Saved state is the magic, a version byte, the gob of a [saved], and the CRC-32 of all that.
// A change of meaning there, or in a built-in planner's state, needs another version.
const (
	magic   = "tiebeam scaling\n"
	version = 1
)

type saved struct {
	Policy    string
	Target    time.Duration
	Nodes     []elastic.NodeType
	Tokens    tokens
	Operators []savedOperator
}

type savedOperator struct {
	Name    string
	Max     int
	Meter   meter
	Planner []byte
}

type learner interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// MarshalBinary returns all that the controller and its planners have learnt.
func (c *Controller) MarshalBinary() ([]byte, error) {
	state := saved{Policy: c.config.Policy.Name(), Target: c.config.Target, Nodes: c.config.Nodes, Tokens: c.tokens}
	for _, name := range slices.Sorted(maps.Keys(c.managers)) {
		op, err := c.managers[name].save(name)
		if err != nil {
			return nil, c.blame(name, err)
		}
		state.Operators = append(state.Operators, op)
	}
	out := bytes.NewBuffer(append([]byte(magic), version))
	if err := gob.NewEncoder(out).Encode(state); err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(out.Bytes(), crc32.ChecksumIEEE(out.Bytes())), nil
}

// UnmarshalBinary goes on from what [Controller.MarshalBinary] returned under the same
// policy, target and nodes. After an error the controller is as it was.
func (c *Controller) UnmarshalBinary(data []byte) error {
	state, err := decode(data)
	switch {
	case err != nil:
		return err
	case state.Policy != c.config.Policy.Name():
		return fmt.Errorf("the scaling state is that of policy %s, not %s", state.Policy, c.config.Policy.Name())
	case state.Target != c.config.Target:
		return fmt.Errorf("the scaling state is for a target of %v, not %v", state.Target, c.config.Target)
	case !slices.Equal(state.Nodes, c.config.Nodes):
		return fmt.Errorf("the scaling state is for the node types %v, not %v", state.Nodes, c.config.Nodes)
	}
	managers := map[string]*manager{}
	for _, op := range state.Operators {
		if managers[op.Name], err = c.restore(op); err != nil {
			return fmt.Errorf("the scaling state does not fit: %w", c.blame(op.Name, err))
		}
	}
	c.managers, c.tokens = managers, state.Tokens
	return nil
}

func decode(data []byte) (state saved, err error) {
	const header = len(magic) + 1
	end := len(data) - crc32.Size
	switch {
	case !bytes.HasPrefix(data, []byte(magic)[:min(len(magic), len(data))]):
		return state, errors.New("this is not Tiebeam's scaling state")
	case end < header:
		return state, errors.New("the scaling state is damaged: it ends too soon")
	case data[len(magic)] > version:
		return state, fmt.Errorf("the scaling state has version %d, from a newer Tiebeam; this one reads version %d", data[len(magic)], version)
	case crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]):
		return state, errors.New("the scaling state is damaged: its checksum is wrong")
	}
	if err := gob.NewDecoder(bytes.NewReader(data[header:end])).Decode(&state); err != nil {
		return state, fmt.Errorf("the scaling state is damaged: %w", err)
	}
	return state, nil
}

func (m *manager) save(name string) (op savedOperator, err error) {
	defer catch(&err)
	op = savedOperator{Name: name, Max: m.max, Meter: m.meter}
	if l, ok := m.planner.(learner); ok {
		op.Planner, err = l.MarshalBinary()
	}
	return op, err
}

func (c *Controller) restore(op savedOperator) (m *manager, err error) {
	defer catch(&err)
	if m, err = c.newManager(op.Name, op.Max); err != nil {
		return nil, err
	}
	m.meter = op.Meter
	if l, ok := m.planner.(learner); ok && len(op.Planner) > 0 {
		err = l.UnmarshalBinary(op.Planner)
	}
	return m, err
}
