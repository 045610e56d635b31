package source

import (
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// maxReadAhead is how many epochs a split may be ahead of the sequencer. The
// lane's capacity limits it as well.
const maxReadAhead = 4

// split is the sequencer's record of a Split.
type split struct {
	source                           *Source
	run                              Split
	feed                             *Feed // nil until started
	created                          int64
	served                           int64 // the last epoch that it supplied, or -1
	watermark                        int64
	readAhead                        int
	midEpoch                         bool      // the sequencer has passed on part of its epoch
	resumeAt                         time.Time // set while it rests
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

func (q *Sequencer) add(s *Source, run Split) {
	next := &split{source: s, run: run, created: q.created, served: -1, watermark: s.published}
	q.created++
	q.open++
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
	switch {
	case next.feed == nil:
		q.start(next)
	case next.served < 0:
		q.early--
	default:
		next.grant()
		if !next.source.Exclusive && next.readAhead < maxReadAhead {
			next.readAhead++
			next.grant()
		}
	}
	for len(q.unstarted) > 0 && (q.unstarted[0].feed != nil || q.early < q.Lookahead) {
		if first := q.unstarted[0]; first.feed == nil {
			q.early++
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
		epochSize: q.EpochSize, batchSize: job.Config().BatchSize,
		open: make([]*engine.Batch, len(next.source.Outputs)),
	}
	next.feed = feed
	next.grant()
	task.Start(func() { feed.run(next.run) })
}

func (a *split) grant() { a.feed.grants.Push(&engine.Batch{Control: engine.Control{EndsEpoch: true}}) }
