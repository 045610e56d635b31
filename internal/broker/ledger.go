package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Ledger is a topic that takes a message only as the next of its series. So any
// number of processes may write the same series, and the topic has it once.
// One goroutine uses it at a time. It does not wait out a lost connection.
type Ledger interface {
	// Propose returns an origin for a series that has no message yet.
	Propose(ctx context.Context) (Origin, error)
	// Last returns how far the series has got, which is at least to known, or else [ErrLost].
	Last(ctx context.Context, series Series, known Mark) (Tail, error)
	// Append adds some of the messages after the mark that Last or Append has just
	// returned. It returns how far the series has got for certain, even with an error.
	Append(ctx context.Context, series Series, after Mark, messages [][]byte) (Mark, error)
	Close()
}

// The errors of a ledger that have a meaning. After any other, trying again cannot help.
var (
	// ErrAway says that there was no answer. A message may have been taken, or may still be.
	ErrAway = errors.New("the broker does not answer")
	// ErrRefused says that the topic is not as expected, most likely because another process was first.
	ErrRefused = errors.New("the broker does not take the next result")
	ErrLost    = errors.New("it has lost messages or been made anew")
)

// Origin is what the writers of a series agree on before the first message. It is stored data.
type Origin struct {
	// Place is that of the topic's last message before the series.
	Place uint64 `json:"place"`
	// Producer and Epoch are Kafka's.
	Producer int64 `json:"producer,omitempty"`
	Epoch    int16 `json:"epoch,omitempty"`
}

// Mark is a point in a series. It is stored data.
type Mark struct {
	Count uint64 `json:"count"`
	// Place is that of the last of those messages, as far as it is known. Places count
	// all messages of a partition or stream, from 1.
	Place uint64 `json:"place"`
}

// Tail is the end of a series in a topic.
type Tail struct {
	Mark
	// Found says that the last message is still there, and Message is its content.
	Found   bool
	Message []byte
	// Obscured says that the series may go on in messages that have been removed.
	Obscured bool
}

// Series is the output of one step of a job.
type Series struct {
	Origin Origin
	prefix string
}

// NewSeries returns the series whose messages are labelled JOB/HASH-OF-STEP/ORIGIN/NUMBER.
// The origin tells it from that of an earlier job of the same name.
func NewSeries(job, step string, origin Origin) Series {
	return Series{origin, fmt.Sprintf("%s/%016x/%d/", url.PathEscape(job), xxhash.Sum64String(step), origin.Place)}
}

// Label returns the header of a message. Numbers count from 1.
func (s Series) Label(number uint64) string { return s.prefix + strconv.FormatUint(number, 10) }

// Number returns that in a label, or 0 if the label is not of the series.
func (s Series) Number(label string) uint64 {
	digits, ours := strings.CutPrefix(label, s.prefix)
	number, err := strconv.ParseUint(digits, 10, 64)
	if !ours || err != nil {
		return 0
	}
	return number
}

// SearchBack looks for a series' last message among the places first to last. It
// gives lastIn ever longer ranges from the end, since that is where it usually is.
func SearchBack(first, last uint64, lastIn func(first, last uint64) (Tail, error)) (tail Tail, err error) {
	first = max(first, 1)
	for span := uint64(1); first <= last && !tail.Found && err == nil; span *= 4 {
		before := last - min(span, last-first+1)
		tail, err = lastIn(before+1, last)
		last = before
	}
	return tail, err
}
