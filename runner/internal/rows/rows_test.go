package rows_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/tiebeam/tiebeam/runner/internal/rows"
)

func TestTableActsLikeAMap(t *testing.T) {
	type cell struct {
		key  string
		flag byte
	}
	random, table, want := rand.New(rand.NewPCG(1, 2)), rows.New(8), map[cell]uint32{}
	// It fills and empties twice, so that parts grow and shrink.
	for step := range uint32(400_000) {
		n := random.IntN(5000)
		key := fmt.Sprintf("%0*d.", 4+n%(rows.MaxKey-4), n)
		cursor := table.Find([]byte(key))
		for range 2 {
			half := random.IntN(2)
			c := cell{key, 1 << half}
			stored, present := want[c]
			if got := cursor.Value(c.flag); present != (got != nil) || present && binary.BigEndian.Uint32(got[4*half:]) != stored {
				t.Fatalf("step %d: %v holds %v, want %d (%v)", step, c, got, stored, present)
			}
			if filling := step/100_000%2 == 0; filling == (random.IntN(50) > 0) {
				binary.BigEndian.PutUint32(cursor.Set(c.flag)[4*half:], step)
				want[c] = step
			} else {
				cursor.Clear(c.flag)
				delete(want, c)
			}
		}
	}
	keys := map[string]bool{}
	for c := range want {
		keys[c.key] = true
	}
	if table.Len() != len(keys) {
		t.Errorf("the table has %d keys, want %d", table.Len(), len(keys))
	}
}

func TestChangesRebuildTheTable(t *testing.T) {
	random, table := rand.New(rand.NewPCG(2, 2)), rows.NewTracking(1)
	want, copied, visits := map[string]byte{}, map[string]byte{}, 0
	for round := range 300 {
		for range 20 {
			key := make([]byte, 1+random.IntN(3)) // keys that differ only in their trailing zeros
			key[0] = byte(random.IntN(256))
			if cursor := table.Find(key); random.IntN(300) < round {
				cursor.Clear(1)
				delete(want, string(key))
			} else {
				cursor.Set(1)[0], want[string(key)] = byte(round), byte(round)
			}
		}
		if round%100 == 50 {
			clear(copied)
		}
		table.Changes(round%100 == 50, func(key []byte, flags byte, value []byte) {
			if visits++; flags == 0 {
				delete(copied, string(key))
			} else {
				copied[string(key)] = value[0]
			}
		})
		if !maps.Equal(copied, want) {
			t.Fatalf("round %d: the changes give %d keys, but there are %d", round, len(copied), len(want))
		}
	}
	if visits > 2*300*20 {
		t.Errorf("%d rows were visited for %d changes", visits, 300*20)
	}
}
