package source

import (
	"context"
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// maxReadAhead is how many epochs a split may be ahead of the sequencer. The
// lane's capacity limits it as well.
const maxReadAhead = 4

// split is the sequencer's record of a Split.
type split struct {
	Split
	source    *Source
	feed      *Feed              // nil until started
	stop      context.CancelFunc // drains an erratic one
	created   int64
	served    int64 // the last turn that it had, or -1
	watermark int64
	readAhead int
	early     bool      // it was started before its turn
	midEpoch  bool      // it has been let produce the epoch that is passed on next
	resumeAt  time.Time // set while it rests
	passes    bool
	hand      []*engine.Batch // taken from its lane, for a move in the log

	progress
	sinceCut int64
	mark     Mark
	askedAt  time.Time // for a mark

	place, restPlace, watermarkPlace int
}

// goesFirst orders the splits of one source. It keeps a bounded split in front
// of its equals until it is done: taking turns would open every file of a large
// read at once.
func (a *split) goesFirst(b *split) bool {
	if !a.source.Unbounded && a.watermark == b.watermark {
		return a.created < b.created
	}
	return a.furtherBehind(b)
}

// furtherBehind compares the first splits of two sources.
func (a *split) furtherBehind(b *split) bool {
	return a.watermark < b.watermark || a.watermark == b.watermark && a.waitedLonger(b)
}

func (a *split) waitedLonger(b *split) bool {
	return a.served < b.served || a.served == b.served && a.created < b.created
}

func (q *Sequencer) add(s *Source, part Split) {
	q.enrol(&split{source: s, Split: part, created: q.created, served: -1, watermark: s.published})
	q.created++
}

func (q *Sequencer) enrol(next *split) {
	s := next.source
	q.splits[next.created] = next
	q.paces[next.Pace]++
	s.all.Put(next)
	next.compete()
	if !s.Exclusive {
		q.unstarted = append(q.unstarted, next)
	}
}

// prepare lets a split whose turn has come produce its epoch, and others work
// ahead. Read-ahead grows only for a split that is served again and again, so
// that a thousand files waiting for their time hold no buffers.
func (q *Sequencer) prepare(next *split) {
	if next.midEpoch {
		return
	}
	switch next.midEpoch = true; {
	case next.feed == nil:
		q.start(next)
	case next.early:
		next.early, q.early = false, q.early-1
	default:
		next.grant()
		if !next.source.Exclusive && next.readAhead < maxReadAhead {
			next.readAhead++
			next.grant()
		}
	}
	for len(q.unstarted) > 0 && (q.unstarted[0].feed != nil || q.early < q.Lookahead) {
		if first := q.unstarted[0]; first.feed == nil {
			first.early, q.early = true, q.early+1
			q.start(first)
		}
		q.unstarted[0] = nil
		q.unstarted = q.unstarted[1:]
	}
}

func (q *Sequencer) start(next *split) {
	// The sequencer waits for every split, so each is as urgent as it is.
	job, operator := q.Task.Job(), q.Task.Operator()
	operator.Name, operator.Depth = next.source.Name, 0
	task := job.NewTask(operator)
	task.Steps = next.source.Name
	feed := &Feed{
		drain: q.Drain,
		task:  task, source: next.source, watermark: next.watermark,
		lane: engine.NewLane(task, q.Task), grants: engine.NewMailbox(q.Task, task),
		epochSize: int64(q.EpochSize), batchSize: job.Config().BatchSize,
		open: make([]*engine.Batch, len(next.source.Outputs)),
	}
	if next.feed = feed; next.Pace == Erratic {
		feed.drain, next.stop = context.WithCancel(q.erratic)
	}
	feed.startFrom(next)
	next.grant()
	task.Start(func() { feed.run(next.Run) })
}

func (a *split) grant() { a.feed.grants.Push(&engine.Batch{Control: engine.Control{EndsEpoch: true}}) }
