package brokers

import (
	"strings"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
)

// traffic is a topic of several partitions, which gets Linear Road's input in parts.
type traffic struct {
	suite
	url     string
	lines   []string
	parts   int
	senders []func(...string)
}

func (s suite) newTraffic(t *testing.T, topic string, parts int) *traffic {
	var generated strings.Builder
	must(0, linearroad.Generate(&generated, linearroad.Traffic{Seed: 1, Duration: 8 * time.Minute, Expressways: 2, Vehicles: 500}))(t)
	url, partitions := s.topic(t, topic, 3)
	if len(partitions) > 1 {
		url = with(url, "idle=0")
	}
	input := &traffic{suite: s, url: url, lines: strings.Fields(generated.String()), parts: parts}
	for _, partition := range partitions {
		input.senders = append(input.senders, sender(t, partition))
	}
	return input
}

func (f *traffic) linesIn(parts int) int { return len(f.lines) * parts / f.parts }

// feed sends a part, counting from 0.
func (f *traffic) feed(part int) {
	for i, send := range f.senders {
		var mine []string
		for n := f.linesIn(part); n < f.linesIn(part+1); n++ {
			if n%len(f.senders) == i {
				mine = append(mine, f.lines[n])
			}
		}
		if part == f.parts-1 {
			// A last request, which gets no answer, moves every partition past the others' reports.
			mine = append(mine, "4,999,1,-1,0,-1,-1,-1,-1,1,0,1,1,1,-1")
		}
		send(mine...)
	}
}

// results returns those of an undisturbed run on a file of the first parts.
func (f *traffic) results(t *testing.T, parts int) []string {
	out, complaints, err := f.tiebeam(t, "run", "linear-road", "-i", testkit.File(t, "traffic.csv", strings.Join(f.lines[:f.linesIn(parts)], "\n")+"\n"))
	if err != nil {
		t.Fatal(err, complaints)
	}
	return strings.Fields(out)
}
