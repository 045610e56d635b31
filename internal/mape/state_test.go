package mape

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/elastic"
)

var update = flag.Bool("update", false, "write the fixtures of this version of the state")

func named(t *testing.T, name string) *Controller {
	t.Helper()
	policy, err := elastic.ByName(name)
	if err != nil {
		t.Fatal(err)
	}
	return newController(t, Config{Policy: policy, Hierarchical: true, Seed: 7})
}

// drive runs one operator from k replicas through some intervals of a wave, and returns its decisions.
func drive(t *testing.T, c *Controller, k, from, to int) (log string, last int) {
	t.Helper()
	for i := from; i < to; i++ {
		s := sample("a", Outside, 160+140*math.Sin(float64(i)/6), float64(100+i%7*3), k)
		if s.Max = 4; s.Busy > 0.9*float64(k) {
			s.Latency = 2 * target
		}
		d := step(t, c, s.Latency, s)[0]
		if k = d.To[0]; d.Reason != "" {
			log += fmt.Sprintln(i, k, d.Reason)
		}
	}
	return log, k
}

func save(t *testing.T, c *Controller) []byte {
	t.Helper()
	state, err := c.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func restored(t *testing.T, name string, state []byte) *Controller {
	t.Helper()
	c := named(t, name)
	if err := c.UnmarshalBinary(state); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestRestoredControllerContinuesIdentically(t *testing.T) {
	for _, name := range elastic.Names() {
		t.Run(name, func(t *testing.T) {
			original := restored(t, name, save(t, named(t, name)))
			_, k := drive(t, original, 1, 0, 33)
			state := save(t, original)
			want, _ := drive(t, original, k, 33, 400)
			if got, _ := drive(t, restored(t, name, state), k, 33, 400); got != want || want == "" {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
			if fresh, _ := drive(t, named(t, name), k, 33, 400); fresh == want && name != "threshold" {
				t.Error("the state makes no difference")
			}
		})
	}
}

var intervalAndSize = regexp.MustCompile(`(?m)^\d+ \d+`)

// The fixtures stand for users' files: later versions must go on from them.
func TestFixtures(t *testing.T) {
	var got strings.Builder
	for _, name := range elastic.Names() {
		path := fmt.Sprintf("testdata/v%d/%s.learned", version, name)
		if *update {
			c := named(t, name)
			drive(t, c, 1, 0, 130)
			write(t, path, save(t, c))
		}
		log, _ := drive(t, restored(t, name, read(t, path)), 2, 130, 160)
		// The wording of the reasons is free to change.
		fmt.Fprintf(&got, "%s: %s\n", name, strings.Join(intervalAndSize.FindAllString(log, -1), ", "))
	}
	path := fmt.Sprintf("testdata/v%d/decisions.txt", version)
	if *update {
		write(t, path, []byte(got.String()))
	}
	if want := string(read(t, path)); got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestUselessStateIsRefused(t *testing.T) {
	c := named(t, "ds2")
	drive(t, c, 1, 0, 20)
	state := save(t, c)
	drive(t, c, 1, 20, 25)
	before := save(t, c)
	for i := range state {
		wantError(t, c.UnmarshalBinary(state[:i]), "damaged")
		flipped, want := slices.Clone(state), "damaged"
		if flipped[i] ^= 4; i < len(magic) {
			want = "not Tiebeam's scaling state"
		} else if i == len(magic) {
			want = "version 5, from a newer Tiebeam"
		}
		wantError(t, c.UnmarshalBinary(flipped), want)
	}
	if !slices.Equal(save(t, c), before) {
		t.Error("a refused state has changed the controller")
	}
	wantError(t, named(t, "dqn").UnmarshalBinary(state), "that of policy ds2, not dqn")
	wantError(t, newController(t, Config{Target: 2 * target}).UnmarshalBinary(state), "a target of 100ms, not 200ms")
	wantError(t, newController(t, Config{Nodes: []elastic.NodeType{{Speed: 2, Price: 1}}}).UnmarshalBinary(state), "node types")
}

func TestAnotherLimitStartsAfresh(t *testing.T) {
	for _, name := range elastic.Names() {
		c := named(t, name)
		drive(t, c, 1, 0, 50)
		c, fresh := restored(t, name, save(t, c)), named(t, name)
		c.config.Hierarchical, fresh.config.Hierarchical = false, false
		s := sample("a", Outside, 5000, 100, 40)
		if got, want := fmt.Sprint(step(t, c, 0, s)), fmt.Sprint(step(t, fresh, 0, s)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
