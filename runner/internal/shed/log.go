package shed

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A log is JSON Lines: a header, the decisions, and each step's totals if the job
// ran to its end.
const (
	formatName = "tiebeam-shedding"
	version    = 1
)

type header struct {
	Format  string   `json:"format"`
	Version int      `json:"version"`
	Steps   []string `json:"steps"`
}

type entry struct {
	Step     string    `json:"step"`
	Decision *Decision `json:"decision,omitempty"`
	Totals   *Totals   `json:"totals,omitempty"`
}

// UnmarshalJSON refuses a missing number, which as 0 could drop every element.
func (d *Decision) UnmarshalJSON(text []byte) error {
	var given struct {
		From      *int64
		Cut, Keep *float64
	}
	if err := json.Unmarshal(text, &given); err != nil {
		return err
	}
	if given.From == nil || given.Cut == nil || given.Keep == nil {
		return errors.New("a decision needs from, cut and keep")
	}
	*d = Decision{*given.From, *given.Cut, *given.Keep}
	return nil
}

// Log writes the decisions of a job. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	file *os.File
}

// CreateLog refuses a path that exists: nothing can recreate the log of a live run.
func CreateLog(path string, steps []string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("the shedding log %s exists; move it away, or name a new file", path)
	} else if err != nil {
		return nil, fmt.Errorf("the shedding log: %w", err)
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // not every system can sync a directory
	}
	l := &Log{file: file}
	if err := writeLine(l, header{formatName, version, steps}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

// Decide returns once the decision is on disk.
func (l *Log) Decide(step string, d Decision) error {
	return writeLine(l, entry{Step: step, Decision: &d})
}

// Finish records that a step has seen all its input.
func (l *Log) Finish(step string, totals Totals) error {
	return writeLine(l, entry{Step: step, Totals: &totals})
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

func writeLine[T header | entry](l *Log, line T) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := json.NewEncoder(l.file).Encode(line)
	if err == nil {
		err = l.file.Sync()
	}
	if err != nil {
		return fmt.Errorf("the shedding log: %w", err)
	}
	return nil
}

// Script is what a log says of one step.
type Script struct {
	Decisions []Decision
	Totals    *Totals // nil if the job did not run to its end
}

// ReadLog returns the scripts of a log, which must be of a job with those steps.
func ReadLog(path string, steps []string) (map[string]*Script, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the shedding log: %w", err)
	}
	defer func() { _ = file.Close() }()
	var scripts map[string]*Script
	for lines, number := bufio.NewReader(file), 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		atEnd := errors.Is(err, io.EOF)
		switch {
		case err != nil && !atEnd:
		case number == 1:
			scripts, err = readHeader(line, steps)
		case atEnd && !json.Valid(line), len(bytes.TrimSpace(line)) == 0:
			err = nil // a decision that a crash has torn was never acted on
		default:
			err = readEntry(line, scripts)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		if atEnd {
			return scripts, nil
		}
	}
}

func readHeader(line []byte, steps []string) (map[string]*Script, error) {
	var h header
	switch err := json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &h); {
	case err != nil || h.Format != formatName:
		return nil, errors.New("not a shedding log")
	case h.Version != version:
		return nil, fmt.Errorf("the shedding log has version %d, and this program reads version %d", h.Version, version)
	case !slices.Equal(h.Steps, steps):
		return nil, fmt.Errorf("the log is of another pipeline: that one sheds at %q, this one at %q", h.Steps, steps)
	}
	scripts := map[string]*Script{}
	for _, step := range steps {
		scripts[step] = new(Script)
	}
	return scripts, nil
}

func readEntry(line []byte, scripts map[string]*Script) error {
	var e entry
	if err := json.Unmarshal(line, &e); err != nil {
		return fmt.Errorf("damaged entry: %w", err)
	}
	script, d := scripts[e.Step], e.Decision
	switch {
	case script == nil:
		return fmt.Errorf("the header has no step %q", e.Step)
	case script.Totals != nil:
		return fmt.Errorf("an entry for %s follows its totals", e.Step)
	case (d == nil) == (e.Totals == nil):
		return errors.New("an entry needs either a decision or totals")
	case d == nil:
		script.Totals = e.Totals
	case d.Keep < 0 || d.Keep > 1:
		return fmt.Errorf("keep is %v, but must be from 0 to 1", d.Keep)
	case d.From < 0 || len(script.Decisions) > 0 && d.From <= script.Decisions[len(script.Decisions)-1].From:
		return fmt.Errorf("the decision from element %d is out of order", d.From)
	default:
		script.Decisions = append(script.Decisions, *d)
	}
	return nil
}
