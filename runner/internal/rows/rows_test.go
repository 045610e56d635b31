package rows_test

import (
	"encoding/binary"
	"fmt"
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
