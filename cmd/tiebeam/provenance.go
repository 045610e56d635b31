package main

import (
	"errors"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/spf13/pflag"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/genealog/store"
	"github.com/tiebeam/tiebeam/internal/bytesize"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

// provenanceFlags holds what run can do with provenance.
type provenanceFlags struct {
	addSources   bool
	limit        int
	store        store.Config
	retention    string
	forwardGraph string
}

func (p *provenanceFlags) attach(flags *pflag.FlagSet) {
	flags.BoolVar(&p.addSources, "provenance", false, "add to each result the source records that caused it")
	limitFlag(flags, &p.limit)
	flags.StringVar(&p.store.Dir, "provenance-store", "", "`directory` in which to keep results and their sources for tiebeam explain")
	flags.StringVar(&p.retention, "provenance-retention", "1GiB", "`size` that the store keeps to, by removing the oldest results")
	flags.DurationVar(&p.store.MaxAge, "provenance-max-age", 0, "remove stored results this long after they were written, such as 720h")
	flags.StringVar(&p.forwardGraph, "forward-graph", "", "`file` for the live graph of which records fed which results, as JSON Lines")
}

func limitFlag(flags *pflag.FlagSet, limit *int) {
	flags.IntVar(limit, "provenance-limit", genealog.DefaultLimit, "sources that one result keeps; it is marked if it had more")
}

func (p *provenanceFlags) on() bool { return p.addSources || p.store.Dir != "" || p.forwardGraph != "" }

func (p *provenanceFlags) options(flags *pflag.FlagSet) (_ []runner.Option, err error) {
	switch {
	case flags.Changed("provenance-limit") && !p.on():
		return nil, errors.New("--provenance-limit needs --provenance, --provenance-store or --forward-graph")
	case (flags.Changed("provenance-retention") || flags.Changed("provenance-max-age")) && p.store.Dir == "":
		return nil, errors.New("--provenance-retention and --provenance-max-age need --provenance-store")
	}
	p.store.MaxBytes, err = bytesize.OfFlag("provenance-retention", p.retention)
	return []runner.Option{runner.Provenance(p.on()), runner.ProvenanceLimit(p.limit)}, err
}

// prepare finds the mistakes that should not cost the user their output file.
func (p *provenanceFlags) prepare(sel *selection) (err error) {
	if p.store.Dir == "" {
		return nil
	}
	if p.store.Labels, err = sel.recipe(); err != nil {
		return err
	}
	return store.Check(p.store)
}

// apply adds the store and the graph, and returns what the output should show.
func (p *provenanceFlags) apply(s beam.Scope, sel *selection, results beam.PCollection) beam.PCollection {
	if !p.on() {
		return results
	}
	explanations := unfold(s, sel, results)
	if p.store.Dir != "" {
		store.Write(s, p.store, explanations)
	}
	if p.forwardGraph != "" {
		transforms.WriteJSON(s.Scope(graphScope), p.forwardGraph, genealog.Forward(s, sel.period.horizon, explanations))
	}
	if p.addSources {
		return explanations
	}
	return results
}

// unfold gives a result the same id in run and in explain.
func unfold(s beam.Scope, sel *selection, results beam.PCollection, only ...genealog.Expectation) beam.PCollection {
	return genealog.Unfold(s.Scope(sel.name), results, only...)
}
