package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/pipelines"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/transforms"
)

// query is a pipeline that the command can run.
type query struct {
	name, summary string
	data          dataKind
	flags         []string // those of querySettings that apply, besides the data's
	fields        []string // of a result
	period        period
	build         func(s beam.Scope, records beam.PCollection, job *assembly) beam.PCollection
}

// dataKind is a kind of input.
type dataKind struct {
	read     func(s beam.Scope, inputs []string, job *assembly) beam.PCollection
	defaults transforms.ReadOptions
	flags    []string
	generate func(w io.Writer) error
}

// period says how a result relates to time.
type period struct {
	field string
	// end returns the end of the time that a result with this value of field is about.
	end func(value string, settings *querySettings) (time.Time, error)
	// horizon is how far a result can be past its sources.
	horizon time.Duration
}

const (
	day     = 24 * time.Hour
	forever = 200 * 365 * day
)

func roads(format linearroad.Format) dataKind {
	return dataKind{
		read: func(s beam.Scope, inputs []string, job *assembly) beam.PCollection {
			return read[linearroad.Report](s.Scope("linearroad.Read"), job, format, job.reading, inputs...)
		},
		defaults: transforms.ReadOptions{MaxJump: 30 * day},
		flags:    orderFlags,
		generate: func(w io.Writer) error { return linearroad.Generate(w, defaultTraffic) },
	}
}

var meters = dataKind{
	read: func(s beam.Scope, inputs []string, job *assembly) beam.PCollection {
		return read[smartgrid.Reading](s.Scope("smartgrid.Read"), job, job.format, job.reading, inputs...)
	},
	defaults: smartgrid.ReadOptions(),
	flags:    meterFlags,
	generate: func(w io.Writer) error { return smartgrid.Generate(w, defaultGrid) },
}

var (
	twoMinutes = period{"window_start", func(value string, _ *querySettings) (time.Time, error) {
		seconds, err := strconv.ParseInt(value, 10, 32)
		if err != nil || seconds%30 != 0 {
			return time.Time{}, fmt.Errorf("no window starts at %q: give seconds, a multiple of 30", value)
		}
		return time.Unix(seconds+120, 0), nil
	}, 2 * time.Minute}

	oneSecond = period{"time", func(value string, _ *querySettings) (time.Time, error) {
		seconds, err := strconv.ParseInt(value, 10, 32)
		if err != nil {
			return time.Time{}, fmt.Errorf("%q is not a number of seconds", value)
		}
		return time.UnixMilli(seconds*1000 + 1), nil
	}, forever}

	oneDay = period{"day", func(value string, _ *querySettings) (time.Time, error) {
		start, err := time.Parse(time.DateOnly, value)
		if err != nil {
			err = fmt.Errorf("%q is not a day such as 2024-01-31", value)
		}
		return start.Add(day), err
	}, day}

	chosenWindow = period{"window_start", func(value string, settings *querySettings) (time.Time, error) {
		start, err := time.Parse("2006-01-02T15:04:05", value)
		if err != nil {
			err = fmt.Errorf("%q is not a time such as 2024-01-31T00:00:00", value)
		}
		return start.Add(cmp.Or(settings.rules.Window, day)), err
	}, forever}
)

const linearRoad = "linear-road"

var queries = []query{
	{
		name: "stopped-cars", summary: "vehicles that stand still for two minutes", data: roads(linearroad.Format{}),
		fields: []string{"window_start", "vehicle", "xway", "lane", "dir", "pos"}, period: twoMinutes,
		build: func(s beam.Scope, reports beam.PCollection, _ *assembly) beam.PCollection {
			return pipelines.StoppedCars(s, reports)
		},
	},
	{
		name: "accidents", summary: "places where two or more vehicles have stopped", data: roads(linearroad.Format{}),
		fields: []string{"window_start", "xway", "lane", "dir", "pos", "vehicles"}, period: twoMinutes,
		build: func(s beam.Scope, reports beam.PCollection, _ *assembly) beam.PCollection {
			return pipelines.Accidents(s, reports)
		},
	},
	{
		name: linearRoad, summary: "the Linear Road benchmark: tolls, alerts, balances and expenditures", data: roads(linearroad.Format{Full: true}),
		fields: []string{"type", "time", "vid", "xway", "dir", "seg", "lav", "toll", "qid", "bal"}, period: oneSecond,
		flags: []string{"history", "lav"},
		build: func(s beam.Scope, reports beam.PCollection, job *assembly) beam.PCollection {
			options := linearroad.Options{LAV: job.lav}
			if job.history != "" {
				options.History = read[linearroad.Spending](s.Scope(historyScope), job, linearroad.HistoryFormat{},
					transforms.ReadOptions{KeepGoing: job.reading.KeepGoing}, job.history)
			}
			return linearroad.Answers(s, reports, options)
		},
	},
	{
		name: "blackout", summary: "days on which many meters read zero", data: meters,
		fields: []string{"day", "meters"}, period: oneDay,
		flags: []string{"min-meters"},
		build: func(s beam.Scope, readings beam.PCollection, job *assembly) beam.PCollection {
			return pipelines.Blackouts(s, readings, job.minMeters)
		},
	},
	{
		name: "anomaly", summary: "meters whose day and last hour differ by more than a threshold", data: meters,
		fields: []string{"day", "meter", "difference"}, period: oneDay,
		flags: []string{"threshold"},
		build: func(s beam.Scope, readings beam.PCollection, job *assembly) beam.PCollection {
			return pipelines.Anomalies(s, readings, job.threshold)
		},
	},
	{
		name: "meter-validation", summary: "each meter's total of good readings, and the faulty ones apart", data: meters,
		fields: []string{"window_start", "meter", "total", "readings", "min", "max", "rejected"}, period: chosenWindow,
		flags: []string{"window", "interval", "max-reading"},
		build: func(s beam.Scope, readings beam.PCollection, job *assembly) beam.PCollection {
			totals, rejected := pipelines.MeterValidation(s, readings, job.rules)
			job.rejected = append(job.rejected, rejected)
			return totals
		},
	},
}
