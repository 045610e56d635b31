package native

import (
	"context"
	"sync/atomic"

	"github.com/tiebeam/tiebeam/internal/journal"
)

// Recovery is one DoFn instance's part in checkpoints and the replay log.
type Recovery struct {
	// Job names the job to a broker. It is the same after a crash, and in a replica.
	// It is empty in a run that records or replays, but takes no checkpoints.
	Job string
	// Step is unique in the job, and the same in a replay.
	Step string
	// Resumed says that an earlier process, or a replica, may have written to the sinks.
	Resumed bool
	Log     *journal.Log

	// Saved is the state of a DoFn that runs as one task, as of the checkpoint that the
	// job resumes from, or nil. The elements after that checkpoint come again, and are
	// the same as before.
	Saved []byte
	// Save may be set in Setup by such a DoFn. It is called between two bundles. Final
	// says that no element follows, and that the job will not come back for this step.
	Save func(final bool) (Kept, error)

	// Source is set for a source, in a job that takes checkpoints.
	Source Source
}

// Kept is what a checkpoint has of a DoFn.
type Kept struct {
	State []byte
	// Sync, if set, makes durable what the DoFn has written so far. It runs on another
	// goroutine while the DoFn goes on, and before the checkpoint counts or Teardown is called.
	Sync func() error
	// Cursors has the log's streams that the DoFn uses.
	Cursors journal.Cursors
}

// Source lets a call start again from the middle. Otherwise the runner repeats it from
// its start after a crash. Either way it discards what it has had before.
type Source interface {
	// Bookmark returns the one that the current call starts from, or nil.
	Bookmark() []byte
	// Wanted is set when it is time for a bookmark. It is the same for the whole call.
	Wanted() *atomic.Bool
	// Mark leaves a bookmark, and clears Wanted. A call that starts from it must emit what
	// this one emits from now on, and add to its metrics what this one adds from now on.
	Mark(bookmark []byte, cursors journal.Cursors)
	// Repeating reports whether the next element will be discarded.
	Repeating() bool
}

type recoveryKey struct{}

// WithRecovery returns the context of a DoFn that r belongs to.
func WithRecovery(ctx context.Context, r *Recovery) context.Context {
	return context.WithValue(ctx, recoveryKey{}, r)
}

// RecoveryOf returns nil unless the job takes checkpoints, records or replays.
func RecoveryOf(ctx context.Context) *Recovery {
	r, _ := ctx.Value(recoveryKey{}).(*Recovery)
	return r
}

// Identified is a DoFn that knows which of its fields decide the output. Of any other
// DoFn, all exported fields must be the same when a job resumes.
type Identified interface {
	// Identity must hold no credentials. Inputs are the local files that the DoFn reads,
	// which must not change either, by the names that they go by.
	Identity(ctx context.Context) (settings string, inputs map[string]string)
}

// Checked is a sink that can tell, without being set up, whether its output is still there.
type Checked interface {
	// CheckOutput takes the state of the final checkpoint, and changes nothing.
	CheckOutput(ctx context.Context, saved []byte) error
}
