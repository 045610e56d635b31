package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/textfile"
)

// recipe says how to repeat a run. It is a label of the provenance store, so its
// fields are part of that format.
type recipe struct {
	Pipeline string            `json:"pipeline"`
	Flags    map[string]string `json:"flags"`
	Inputs   []recipeInput     `json:"inputs"` // none for generated data
	History  *recipeInput      `json:"history,omitempty"`
	// KeepGoing says that bad rows were set aside.
	KeepGoing bool `json:"keep_going,omitempty"`
}

type recipeInput struct {
	Name     string    `json:"name"` // as it was given, but without credentials
	Path     string    `json:"path"` // absolute; empty for a pipe or a broker
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

const recipeLabel = "tiebeam run"

func (sel *selection) recipe() (labels map[string]string, err error) {
	r := recipe{Pipeline: sel.name, Flags: map[string]string{}, KeepGoing: sel.reading.KeepGoing}
	sel.queryFlags.VisitAll(func(f *pflag.Flag) {
		switch {
		case !f.Changed:
		case f.Name == "history":
			r.History = new(describeInput(sel.history))
		default:
			r.Flags[f.Name] = f.Value.String()
		}
	})
	for _, name := range sel.inputs {
		if !sel.generated {
			r.Inputs = append(r.Inputs, describeInput(name))
		}
	}
	text, err := json.Marshal(r)
	return map[string]string{recipeLabel: string(text)}, err
}

func describeInput(name string) recipeInput {
	input := recipeInput{Name: broker.Name(name)}
	if info, err := os.Stat(name); err == nil && !textfile.IsStream(name) {
		input.Path, _ = filepath.Abs(name) // without it, the run only cannot be repeated
		input.Size, input.Modified = info.Size(), info.ModTime()
	}
	return input
}

// follow selects the run that labels describe, and returns the pipeline's name.
func (sel *selection) follow(labels map[string]string) (pipeline string, err error) {
	var r recipe
	if json.Unmarshal([]byte(labels[recipeLabel]), &r) != nil {
		return "", errors.New("tiebeam run did not write it; in your own pipeline, use genealog.Watch")
	}
	for name, value := range r.Flags {
		if err := sel.queryFlags.Set(name, value); err != nil {
			return "", err
		}
	}
	sel.reading.KeepGoing = r.KeepGoing
	for _, input := range r.Inputs {
		sel.inputs = append(sel.inputs, input.Path)
	}
	if r.History != nil {
		sel.history, r.Inputs = r.History.Path, append(r.Inputs, *r.History)
	}
	for _, input := range r.Inputs {
		if input.Path == "" {
			return "", fmt.Errorf("it read %s, which cannot be read again", textfile.DisplayName(input.Name))
		}
		info, err := statInput(input.Path)
		if err != nil {
			return "", err
		}
		if info.Size() != input.Size || !info.ModTime().Equal(input.Modified) {
			return "", fmt.Errorf("%s has changed since; to ask about it as it is now, use tiebeam explain %s --input", input.Path, r.Pipeline)
		}
		sel.aliases[input.Path] = input.Name
	}
	return r.Pipeline, nil
}
