package transforms

import (
	"context"
	"fmt"

	"github.com/tiebeam/tiebeam/internal/journal"
)

// decisions is a stream of the log whose entries are of a stored type.
type decisions[S any] struct{ *journal.Stream }

// next returns the next entry, or nil if it is still open.
func (d decisions[S]) next() (*S, error) {
	entry, decided, err := d.Next()
	if !decided || err != nil {
		return nil, err
	}
	return d.load(entry)
}

// decide returns the next entry, which is proposal unless another came first.
func (d decisions[S]) decide(ctx context.Context, proposal S) (*S, error) {
	entry, err := d.propose(ctx, proposal)
	if err != nil {
		return nil, err
	}
	return d.load(entry)
}

func (d decisions[S]) propose(ctx context.Context, proposal S) ([]byte, error) {
	entry, err := store(&proposal)
	if err != nil {
		return nil, err
	}
	return d.Decide(ctx, entry)
}

func (d decisions[S]) load(entry []byte) (*S, error) {
	value, err := load[S](entry)
	if err != nil {
		return nil, fmt.Errorf("entry %d of the replay log of %s: %w", d.Position(), d.Name(), err)
	}
	return value, nil
}
