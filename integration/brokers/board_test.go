package brokers

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

var errEnough = errors.New("enough")

func joinBoard(t *testing.T, url string) broker.Board {
	address := must(broker.Parse(url, broker.Writing))(t)
	board := must(address.Join(t.Context(), address))(t)
	t.Cleanup(board.Close)
	return board
}

// followBoard reads count messages, and calls then, if set, after each but the last.
func followBoard(t *testing.T, board broker.Board, from uint64, count int, then func()) (messages []string, offsets []uint64) {
	err := board.Follow(patience(t), from, func(offset uint64, message []byte) error {
		if messages, offsets = append(messages, string(message)), append(offsets, offset); len(messages) == count {
			return errEnough
		} else if then != nil {
			then()
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		t.Fatalf("%d of %d messages came: %v", len(messages), count, err)
	}
	return messages, offsets
}

func (s suite) testBoard(t *testing.T) {
	_, write := s.topic(t, "decisions", 1)
	one, other := joinBoard(t, write[0]), joinBoard(t, write[0])
	var posters sync.WaitGroup
	for i, board := range []broker.Board{one, one, other, other} {
		posters.Go(func() {
			for batch := range slices.Chunk(numbered(10*i+10, 10*i+19), 2) {
				if err := board.Post(patience(t), batch); err != nil {
					t.Error(err)
				}
			}
		})
	}
	seen, offsets := followBoard(t, one, 0, 40, nil)
	posters.Wait()
	expectMessages(t, slices.Sorted(slices.Values(seen)), numbered(10, 49))
	if rest, _ := followBoard(t, other, offsets[15], 25, nil); !slices.Equal(rest, seen[15:]) {
		t.Errorf("one saw %q, and the other %q", seen[15:], rest)
	}

	const trips = 50
	began := time.Now()
	_, offsets = followBoard(t, one, offsets[39], trips, func() { must(0, one.Post(t.Context(), numbered(0, 0)))(t) })
	t.Log("a post and its return take", time.Since(began)/trips)

	s.expire(t, "decisions")
	next := offsets[trips-1] + 1
	for _, from := range []uint64{0, next - 1, next + 5} {
		testkit.ExpectError(t, other.Follow(patience(t), from, func(uint64, []byte) error { return errEnough }), "no longer has", "decisions of the replicas")
	}
	must(0, one.Post(t.Context(), numbered(1, 1)))(t)
	seen, _ = followBoard(t, other, next, 1, nil)
	expectMessages(t, seen, numbered(1, 1))
}
