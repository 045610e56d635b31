package linearroad

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// Traffic describes generated input. Equal values give equal bytes.
type Traffic struct {
	Seed        uint64
	Duration    time.Duration
	Expressways int
	Vehicles    int // on each expressway at any time
	// Ramp is the time in which the traffic grows evenly from none to Vehicles. In the
	// benchmark that is the whole run.
	Ramp time.Duration
	// AccidentEvery is the time between two accidents on an expressway. Each lasts
	// from half of that to all of it. The default is 5 minutes; the benchmark has 20.
	AccidentEvery time.Duration
}

const (
	reportEvery = 30 // seconds
	feetPerMile = 5280
	roadLength  = segments * feetPerMile
	requestOdds = 100 // one report in so many comes with a request
	// So many of every 20 segments are congested, and the jams move every ten minutes.
	jamLength, jamEvery, jamSeconds = 4, 20, 600
)

// Generate writes the traffic in the benchmark's 15 columns, each second road by
// road, as when the benchmark's files of one expressway are merged. A fifth of each road
// is congested. Besides its accidents, each has as many breakdowns of one vehicle.
// A tenth of the vehicles come back for another trip.
func Generate(w io.Writer, t Traffic) error { return generate(t, w, nil) }

// GenerateHistory writes the rows of the historical file that the traffic asks for.
func GenerateHistory(w io.Writer, t Traffic) error { return generate(t, nil, w) }

func (t Traffic) validate() error {
	const maxVehicles = 200_000_000
	switch {
	case t.Duration < time.Second || t.Expressways < 1 || t.Vehicles < 2:
		return fmt.Errorf("traffic needs at least 1s, 1 expressway and 2 vehicles: got %v, %d and %d", t.Duration, t.Expressways, t.Vehicles)
	case t.Vehicles > maxVehicles/t.Expressways || t.Expressways > maxExpressway:
		return fmt.Errorf("%d expressways of %d vehicles are beyond the limits of %d expressways and %d vehicles in all",
			t.Expressways, t.Vehicles, maxExpressway, maxVehicles)
	case t.AccidentEvery != 0 && t.AccidentEvery < 4*time.Minute:
		return fmt.Errorf("accidents must be at least 4m apart, or one would be over before it is seen: got %v", t.AccidentEvery)
	}
	return nil
}

type vehicle struct {
	id, xway, pos    int32
	speed, lane, dir int8
	exit             int16 // reports until it leaves
	rest             int32 // turns until it is back on the road
}

// wreck is a vehicle that enters the road only to stand on it.
type wreck struct {
	vehicle
	due, stands int // its next second, and for how many more reports
	blocks      int8
}

type generator struct {
	Traffic
	reports, history  *bufio.Writer // one of them is nil
	random            *rand.Rand
	second            int
	vehicles, queries int32
	wrecks            []wreck
	err               error
}

func generate(t Traffic, reports, history io.Writer) error {
	if err := t.validate(); err != nil {
		return err
	}
	g := generator{Traffic: t, random: rand.New(rand.NewPCG(t.Seed, 0))}
	out := bufio.NewWriterSize(cmp.Or(reports, history), 64<<10)
	if g.reports = out; reports == nil {
		g.reports, g.history = nil, out
	}
	fleet := make([][reportEvery][]vehicle, t.Expressways) // by the second in which they report
	for seconds := int(t.Duration.Seconds()); g.second < seconds && g.err == nil; g.second++ {
		phase, onEachRoad := g.second%reportEvery, t.Vehicles
		if ramp := int(t.Ramp.Seconds()); g.second < ramp {
			onEachRoad = t.Vehicles * (g.second + 1) / ramp
		}
		for xway := range fleet {
			due := &fleet[xway][phase]
			for len(*due) < (onEachRoad+reportEvery-1-phase)/reportEvery {
				*due = append(*due, g.enter(0, int32(xway)))
			}
			for i := range *due {
				g.drive(&(*due)[i])
			}
		}
		g.startIncidents()
		g.reportWrecks()
	}
	return cmp.Or(g.err, out.Flush())
}

// enter begins a trip, of a new vehicle if id is 0.
func (g *generator) enter(id, xway int32) vehicle {
	if id == 0 {
		g.vehicles++
		id = g.vehicles
	}
	return vehicle{
		id: id, xway: xway, dir: int8(g.random.IntN(2)), pos: g.random.Int32N(roadLength),
		speed: int8(20 + g.random.IntN(20)), exit: int16(10 + g.random.IntN(60)),
	}
}

func (g *generator) drive(v *vehicle) {
	if v.rest > 0 {
		v.rest--
		return
	}
	switch g.report(v); {
	case v.lane != exitLane:
		g.move(v)
	case g.random.IntN(10) > 0:
		*v = g.enter(0, v.xway)
	default:
		*v = g.enter(v.id, v.xway)
		v.rest = tripGap / reportEvery
	}
}

func (g *generator) move(v *vehicle) {
	target := 65
	if (int(v.pos/feetPerMile+7*v.xway)+int(v.dir)*jamEvery/2+g.second/jamSeconds)%jamEvery < jamLength {
		target = 22
	}
	v.speed = int8((int(v.speed)+3*target)/4 + g.random.IntN(21) - 10)
	v.pos += int32(1-2*v.dir) * int32(v.speed) * feetPerMile * reportEvery / 3600
	v.lane = int8(1 + g.random.IntN(3))
	if v.exit--; v.exit <= 0 || v.pos < 0 || v.pos >= roadLength {
		v.lane, v.pos = exitLane, min(max(v.pos, 0), roadLength-1)
	}
}

// startIncidents gives each road a crash of two vehicles and a breakdown of one, by turns.
func (g *generator) startIncidents() {
	gap := int(cmp.Or(g.AccidentEvery, 5*time.Minute).Seconds()) / 2
	if g.second%gap != reportEvery {
		return
	}
	for xway := range int32(g.Expressways) {
		site, lane := g.enter(0, xway), int8(1+g.random.IntN(3))
		for i := range 2 - g.second/gap%2 {
			if i > 0 {
				site.id = g.enter(0, xway).id
			}
			least := gap / reportEvery
			g.wrecks = append(g.wrecks, wreck{site, g.second + i, least + g.random.IntN(least), lane})
		}
	}
}

func (g *generator) reportWrecks() {
	for i := range g.wrecks {
		w := &g.wrecks[i]
		if w.due != g.second {
			continue
		}
		if g.report(&w.vehicle); w.lane != exitLane {
			w.due += reportEvery
		}
		if w.stands--; w.stands >= 0 {
			w.lane, w.speed = w.blocks, 0
		} else {
			g.move(&w.vehicle)
		}
	}
	g.wrecks = slices.DeleteFunc(g.wrecks, func(w wreck) bool { return w.due == g.second })
}

func (g *generator) report(v *vehicle) {
	const unused = ",-1,-1,-1,-1,-1,-1\n"
	t := int32(g.second)
	g.write(g.reports, unused, PositionReport, t, v.id, int32(v.speed), v.xway, int32(v.lane), int32(v.dir), v.pos/feetPerMile, v.pos)
	if g.random.IntN(requestOdds) > 0 {
		return
	}
	g.queries++
	switch tenth := g.random.IntN(10); {
	case tenth < 5:
		g.write(g.reports, "\n", BalanceRequest, t, v.id, -1, -1, -1, -1, -1, -1, g.queries, -1, -1, -1, -1, -1)
	case tenth < 6:
		day := 1 + g.random.Int32N(historyDays)
		g.write(g.reports, "\n", ExpenditureRequest, t, v.id, -1, v.xway, -1, -1, -1, -1, g.queries, -1, -1, -1, -1, day)
		g.write(g.history, "\n", v.id, day, v.xway, (v.id%100*31+day*17)%100) // the same if it is asked again
	default:
		from, to, weekday, minute := g.random.Int32N(segments), g.random.Int32N(segments), 1+g.random.Int32N(7), 1+g.random.Int32N(24*60)
		g.write(g.reports, "\n", TravelTimeRequest, t, v.id, -1, v.xway, -1, -1, -1, -1, g.queries, from, to, weekday, minute, -1)
	}
}

func (g *generator) write(out *bufio.Writer, ending string, values ...int32) {
	if out == nil {
		return
	}
	line := out.AvailableBuffer()
	for _, v := range values {
		line = append(strconv.AppendInt(line, int64(v), 10), ',')
	}
	_, g.err = out.Write(append(line[:len(line)-1], ending...)) // it keeps its first error
}
