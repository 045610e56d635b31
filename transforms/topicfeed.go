package transforms

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/journal"
)

// loggedMessage is a message, or the end of its partition. It is stored.
type loggedMessage struct {
	End     bool
	Number  int64
	Data    []byte
	Receipt receiptMark
}

// feed brings a partition's messages from a bookmark on: first those that the log
// holds, then the broker's, which it adds to the log if that is to have them.
type feed struct {
	job  context.Context // ends with the merge
	log  *journal.Log
	live broker.Partition // zero in a replay
	last int64            // with until=end
	// offline says that the merge needs nothing from the broker.
	offline bool

	// These belong to the goroutine that fetches. The merge reads complete once the inbox is closed.
	messages decisions[loggedMessage] // without a stream if the broker can repeat them
	complete bool                     // the partition has ended, rather than the fetching or the recording
	fetching atomic.Bool              // from the broker

	// These belong to the merge.
	taken int64
	past  broker.Past
	reach reach // in messages, which all exist; unused if the log has them or their plans
	// seenEmpty says that the broker has told this process that it has nothing more.
	seenEmpty bool
}

func (f *feed) partition(suffix string) broker.Partition {
	past := broker.Past{Number: f.past.Number, Receipts: slices.Clone(f.past.Receipts)}
	return broker.Partition{
		Suffix: suffix,
		Read:   func(ctx context.Context, deliver func(broker.Message)) error { return f.read(ctx, past, deliver) },
		CaughtUp: func(ctx context.Context) bool {
			empty := f.fetching.Load() && f.live.CaughtUp(ctx)
			f.seenEmpty = f.seenEmpty || empty
			return empty
		},
	}
}

// read delivers all that is logged even if ctx ends at a drain, since it has been acknowledged.
func (f *feed) read(ctx context.Context, past broker.Past, deliver func(broker.Message)) error {
	for f.messages.Stream != nil && f.job.Err() == nil {
		logged, err := f.messages.next()
		if err != nil {
			return err
		} else if logged == nil {
			break
		} else if f.complete = logged.End; f.complete {
			return nil
		}
		m := broker.Message{Number: logged.Number, Data: logged.Data, Receipt: broker.Receipt(logged.Receipt)}
		past.Add(m)
		deliver(m)
	}
	if f.offline || ctx.Err() != nil {
		return nil
	}
	if err := f.fetch(ctx, past, deliver); err != nil || ctx.Err() != nil {
		return err
	}
	f.complete = true
	return f.add(loggedMessage{End: true})
}

func (f *feed) fetch(ctx context.Context, past broker.Past, deliver func(broker.Message)) error {
	if f.live.Handover != nil {
		return f.live.Handover(ctx, past, func(messages []broker.Message) error { return f.takeOver(messages, deliver) })
	}
	if f.live.Seek != nil {
		if err := f.live.Seek(f.job, broker.Span{After: past.Number, Last: f.last}); err != nil {
			return err
		}
	}
	f.fetching.Store(true)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var logErr error
	err := f.live.Read(ctx, func(m broker.Message) {
		if logErr == nil {
			logErr = f.addMessage(m)
		}
		if logErr == nil {
			deliver(m)
		} else {
			stop()
		}
	})
	return cmp.Or(logErr, err)
}

// takeOver returns when the broker may forget the messages.
func (f *feed) takeOver(messages []broker.Message, deliver func(broker.Message)) error {
	for _, m := range messages {
		if err := f.addMessage(m); err != nil {
			return err
		}
	}
	for _, m := range messages {
		deliver(m)
	}
	return f.log.Sync()
}

func (f *feed) addMessage(m broker.Message) error {
	return f.add(loggedMessage{Number: m.Number, Data: m.Data, Receipt: receiptMark(m.Receipt)})
}

func (f *feed) add(m loggedMessage) (err error) {
	if f.messages.Stream != nil {
		_, err = f.messages.propose(f.job, m)
	}
	return err
}
