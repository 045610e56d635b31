package transforms

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/textfile"
)

func init() {
	register.DoFn3x0[context.Context, []byte, func(string)](&inputsFn{})
	register.Emitter1[string]()
}

// inputList has the paths of a Read, and its URLs without credentials or options.
type inputList []string

// labels returns a name for each input that no other has, and that is the same in the
// next run, when a temporary file has another path.
func (l inputList) labels(ctx context.Context) []string {
	labels, uses := slices.Clone(l), map[string]int{}
	for i, label := range labels {
		if label != textfile.Stdin {
			label = textfile.NameIn(ctx, label)
		}
		if uses[label]++; uses[label] > 1 {
			label = fmt.Sprintf("%s (%d)", label, uses[label])
		}
		labels[i] = label
	}
	return labels
}

// find returns the input that has a label.
func (l inputList) find(ctx context.Context, label string) string {
	if slices.Contains(l, label) {
		return label
	}
	return l[slices.Index(l.labels(ctx), label)]
}

// inputsFn emits the labels, which checkpoints keep as the elements of the splits.
type inputsFn struct{ Inputs inputList }

func (f *inputsFn) ProcessElement(ctx context.Context, _ []byte, emit func(string)) {
	for _, label := range f.Inputs.labels(ctx) {
		emit(label)
	}
}

// Identity implements [native.Identified].
func (f *inputsFn) Identity(ctx context.Context) (settings string, inputs map[string]string) {
	return fmt.Sprintf("%q", f.Inputs.labels(ctx)), nil
}

// Identity implements [native.Identified]. Of the pace and of idle, only whether there
// is one counts: the first decides where epochs end, and the second what is logged. KeepGoing
// does not: without it, no checkpoint is beyond a bad line.
func (f *readFn[T, F]) Identity(ctx context.Context) (settings string, inputs map[string]string) {
	o, inputs := f.Options, map[string]string{}
	parts := []string{fmt.Sprintf("%s max-disorder=%v max-jump=%v sort=%s paced=%t whole-messages=%t",
		describeFormat(f.Format), o.MaxDisorder, o.MaxJump, cmp.Or(o.Sort, SortNever), o.Pace > 0, o.WholeMessages)}
	for i, label := range f.Inputs.labels(ctx) {
		input := f.Inputs[i]
		parts = append(parts, fmt.Sprintf("input=%q", label))
		if url := f.URLs[input]; url != "" {
			if a, err := broker.ParseOffline(url); err == nil { // or else the reading fails, and says why
				parts = append(parts, fmt.Sprintf("from-now=%t until-end=%t limit=%d idle=%t", a.FromNow, a.UntilEnd, a.Limit, a.IdleAfter > 0))
			}
		} else if info, err := os.Stat(input); err == nil && info.Mode().IsRegular() && !isPipe(ctx, label, input) {
			inputs[textfile.NameIn(ctx, input)] = input
		}
	}
	return strings.Join(parts, " "), inputs
}

// describeFormat leaves out zero fields, so that a later release may add some.
func describeFormat(format any) string {
	var fields map[string]json.RawMessage
	if encoded, err := json.Marshal(format); err != nil || json.Unmarshal(encoded, &fields) != nil {
		return fmt.Sprintf("format=%+v", format)
	}
	words := []string{"format"}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if value := string(fields[name]); !slices.Contains([]string{`""`, "0", "false", "null"}, value) {
			words = append(words, name+"="+value)
		}
	}
	return strings.Join(words, " ")
}

// isPipe goes by the log too, since a named pipe may be gone when its text is replayed.
func isPipe(ctx context.Context, label, path string) bool {
	recovery := native.RecoveryOf(ctx)
	return textfile.IsStream(path) || recovery != nil && recovery.Log.Has(streamName(recovery, label, textStream))
}
