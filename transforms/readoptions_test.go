package transforms_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

func readAll(t *testing.T, options transforms.ReadOptions, input string) (records, rejects *testkit.Lines) {
	p, s := beam.NewPipelineWithRoot()
	options.KeepGoing = true
	good, bad := transforms.Read(s, seconds{}, options, input)
	records = testkit.Collect(s, good)
	rejects = testkit.Collect(s, beam.ParDo(s, func(r transforms.Reject) string {
		return fmt.Sprint(r.Line, " ", r.Text, " ", strings.Fields(r.Reason)[0])
	}, bad))
	run(t, p)
	return records, rejects
}

func TestReadOptions(t *testing.T) {
	path := testkit.File(t, "numbers", "5\n4\n900\nx\n1\n6")
	for _, c := range []struct {
		options transforms.ReadOptions
		records string
		rejects []string
	}{
		{transforms.ReadOptions{}, "5 900", []string{"2 4 out", "4 x strconv.Atoi:", "5 1 out", "6 6 out"}},
		{transforms.ReadOptions{MaxJump: time.Minute, MaxDisorder: time.Second}, "4 5 6", []string{"3 900 time", "4 x strconv.Atoi:", "5 1 out"}},
		{transforms.ReadOptions{Sort: transforms.SortAuto}, "1 4 5 6 900", []string{"4 x strconv.Atoi:"}},
	} {
		records, rejects := readAll(t, c.options, path)
		records.Expect(t, strings.Fields(c.records)...)
		rejects.Expect(t, c.rejects...)
	}
}

func TestPaceReleasesResultsBeforeItWaits(t *testing.T) {
	path := testkit.File(t, "numbers", "100\n110\n170")
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		records, _ := transforms.Read(s, seconds{}, transforms.ReadOptions{Pace: 2}, path)
		start := time.Now()
		got := testkit.Collect(s, beam.ParDo(s, func(int) string { return time.Since(start).Round(time.Second).String() }, transforms.Merge(s, records)))
		run(t, p)
		got.Expect(t, "0s", "5s", "35s")
	})
}

// A script:// topic lists its partitions, as in "1,2;3". A duration is a pause.
func init() {
	broker.Register("script", broker.Driver{Port: "1", ReadOptions: []string{"idle"}, Open: func(_ context.Context, a *broker.Address) (broker.Source, error) {
		source := broker.Source{Close: func() {}}
		for script := range strings.SplitSeq(a.Topic, ";") {
			source.Partitions = append(source.Partitions, broker.Partition{
				CaughtUp: func(context.Context) bool { return !strings.HasPrefix(script, "behind") },
				Read: func(_ context.Context, deliver func(broker.Message)) error {
					for i, word := range strings.Split(strings.TrimPrefix(script, "behind"), ",") {
						for range rand.IntN(3) {
							runtime.Gosched()
						}
						if pause, err := time.ParseDuration(word); err == nil {
							time.Sleep(pause)
						} else {
							deliver(broker.Message{Number: int64(i + 1), Data: []byte(word)})
						}
					}
					return nil
				},
			})
		}
		return source, nil
	}})
}

func TestPartitionsMerge(t *testing.T) {
	for name, c := range map[string]struct {
		topic, records string
		rejects        []string
	}{
		"by time, at any speed":           {"1,2s,4,1s,7;2,3,9;3s,5", "1 2 3 4 5 7 9", nil},
		"an idle one is passed":           {"1,2,3,1h;7s,2,4", "1 2 3 4", []string{"2 2 late:"}},
		"unless it is to be waited for":   {"1,2,3,1h;7s,2,4?idle=0", "1 2 2 3 4", nil},
		"or the broker has more for it":   {"1,2,3,1h;behind,7s,2,4", "1 2 2 3 4", nil},
		"after a silence all count again": {"1,1h,5,6;1h1s,3", "1 3 5 6", nil},
		"up to a limit":                   {"1,3,5;2,4,6?limit=4", "1 2 3 4", nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				records, rejects := readAll(t, transforms.ReadOptions{}, "script://here/"+c.topic)
				records.Expect(t, strings.Fields(c.records)...)
				rejects.Expect(t, c.rejects...)
			})
		})
	}
}

func TestJumpThatStaysIsNotSetAside(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	transforms.Read(s, seconds{}, transforms.ReadOptions{KeepGoing: true, MaxJump: time.Minute}, testkit.File(t, "numbers", "0"+strings.Repeat("\n900", 20)))
	_, err := runner.Run(t.Context(), p)
	testkit.ExpectError(t, err, "numbers:11: time jumps from 0 s to 900 s", "the earlier time may be the wrong one")
}
