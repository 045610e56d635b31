package linearroad

import (
	"strconv"
	"time"
)

// AnswerType is the benchmark's number for a kind of answer.
type AnswerType int32

// The types of [Answer].
const (
	Toll AnswerType = iota
	Alert
	Balance
	Expenditure
)

func (t AnswerType) String() string { return [...]string{"toll", "alert", "balance", "expenditure"}[t] }

// Limit is the response time that the benchmark allows.
func (t AnswerType) Limit() time.Duration {
	if t == Expenditure {
		return 10 * time.Second
	}
	return 5 * time.Second
}

// Answer is a row of the benchmark's output.
type Answer struct {
	Type    AnswerType
	Time    int32 // of the report that it answers
	Vehicle int32
	// The segment of a toll, or of the accident that an alert warns of. An
	// expenditure has XWay.
	XWay, Dir, Seg int32
	LAV            int32 // of a toll: the latest average velocity
	Query          int32 // of a balance or an expenditure
	Amount         int64 // the toll, balance or expenditure
}

// AppendCSV appends the answer as the Java validator reads it, without a line
// ending. Emit is the second at which it leaves the system.
func (a Answer) AppendCSV(line []byte, emit int64) []byte {
	t, vehicle, query := int64(a.Time), int64(a.Vehicle), int64(a.Query)
	line = strconv.AppendInt(line, int64(a.Type), 10)
	switch a.Type {
	case Toll:
		return appendColumns(line, vehicle, t, emit, int64(a.LAV), a.Amount)
	case Alert:
		return appendColumns(line, t, emit, int64(a.XWay), int64(a.Seg), int64(a.Dir), vehicle)
	case Balance:
		return appendColumns(line, t, emit, t, query, a.Amount)
	}
	return appendColumns(line, t, emit, query, a.Amount)
}

func appendColumns(line []byte, values ...int64) []byte {
	for _, v := range values {
		line = strconv.AppendInt(append(line, ','), v, 10)
	}
	return line
}

// MarshalJSON gives the fields that apply to the type, under the benchmark's names.
func (a Answer) MarshalJSON() ([]byte, error) {
	text := strconv.AppendInt(append(make([]byte, 0, 128), `{"type":`...), int64(a.Type), 10)
	field := func(name string, v int64) {
		text = strconv.AppendInt(append(append(append(text, `,"`...), name...), `":`...), v, 10)
	}
	field("time", int64(a.Time))
	field("vid", int64(a.Vehicle))
	if a.Type != Balance {
		field("xway", int64(a.XWay))
	}
	if a.Type == Toll || a.Type == Alert {
		field("dir", int64(a.Dir))
		field("seg", int64(a.Seg))
	} else {
		field("qid", int64(a.Query))
		field("bal", a.Amount)
	}
	if a.Type == Toll {
		field("lav", int64(a.LAV))
		field("toll", a.Amount)
	}
	return append(text, '}'), nil
}
