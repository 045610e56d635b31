package timeorder

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestSorterAtEveryDepth(t *testing.T) {
	// In memory, in one merge, and in more runs than one merge takes.
	for _, runSize := range []int{5000, 100, 3} {
		dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
		sorter := &Sorter[int64]{
			RunSize: runSize, Dir: dir,
			Encode: func(v int64, w io.Writer) error { return binary.Write(w, binary.BigEndian, v) },
			Decode: func(r io.Reader) (v int64, err error) { err = binary.Read(r, binary.BigEndian, &v); return v, err },
		}
		var got, want []Item[int64]
		for position := range uint64(1000) {
			want = append(want, Item[int64]{Time: random.Int64N(50) - 25, Position: position, Value: random.Int64()})
			if err := sorter.Add(&want[position]); err != nil {
				t.Fatal(err)
			}
			if len(sorter.items) >= runSize {
				t.Fatalf("%d records are in memory", len(sorter.items))
			}
		}
		slices.SortStableFunc(want, func(a, b Item[int64]) int { return int(a.Time - b.Time) })
		if err := sorter.Drain(func(item *Item[int64]) { got = append(got, *item) }); err != nil || !slices.Equal(got, want) {
			t.Errorf("runs of %d: wrong order, or %v", runSize, err)
		}
		sorter.Close()
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%v is left behind", left)
		}
	}
}
