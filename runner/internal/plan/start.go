package plan

import (
	"slices"
	"strings"

	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/model"
	"github.com/tiebeam/tiebeam/runner/internal/operator"
	"github.com/tiebeam/tiebeam/runner/internal/source"
	"github.com/tiebeam/tiebeam/schedpolicy"
)

// deployment is a plan with its tasks and lanes. It does not change once the
// tasks have started; each task builds its own operators from it.
type deployment struct {
	*planner
	engine *engine.Job
	job    *operator.Job
	tasks  map[*stage][]*engine.Task
	inlets map[*engine.Task][]engine.Inlet
	lanes  map[*link][][]*engine.Lane // by producing, then consuming task
	merges map[*stage]*engine.TimeMerge
	clock  *source.Clock
	alarms map[*engine.Task]*source.Alarm

	recovery *operator.Recovery // nil without a replay log
}

// Start plans pipeline and starts its tasks as part of tasks.
func Start(tasks *engine.Job, job *operator.Job, pipeline model.Pipeline, config Config) {
	d := &deployment{
		planner: newPlanner(pipeline, config), engine: tasks, job: job, recovery: job.Recoveries[pipeline[0]],
		tasks: map[*stage][]*engine.Task{}, inlets: map[*engine.Task][]engine.Inlet{},
		lanes: map[*link][][]*engine.Lane{}, merges: map[*stage]*engine.TimeMerge{}, alarms: map[*engine.Task]*source.Alarm{},
	}
	query := tasks.NewQuery()
	for _, s := range d.stages {
		for range s.tasks {
			task := tasks.NewTask(schedpolicy.Operator{
				Name: s.name, Query: query, Depth: s.depth, Sequencer: s == d.stages[0], Class: s.urgency.Class, Target: s.urgency.Target,
			})
			task.Steps = strings.Join(s.steps, ", ")
			d.tasks[s] = append(d.tasks[s], task)
		}
		d.layInputs(s)
	}
	d.watchDelays(pipeline)
	sequencer := d.tasks[d.stages[0]][0]
	for _, l := range d.intakes {
		d.lanes[l] = [][]*engine.Lane{{engine.NewMailbox(d.tasks[l.from.stage][0], sequencer)}}
	}
	d.clock = source.NewClock(sequencer, pipeline.Scripted())
	for _, s := range d.stages[1:] {
		if s.head != nil && s.head.Clocked() {
			for _, task := range d.tasks[s] {
				d.alarms[task] = d.clock.NewAlarm()
			}
		}
	}
	if d.clock.Logged = d.recovery != nil; d.recovery.Saves() {
		d.startCheckpoints(sequencer)
	}
	for _, s := range d.stages[1:] {
		for i, task := range d.tasks[s] {
			task.Start(func() { d.runStage(s, i) })
		}
	}
	sequencer.Start(func() { d.runSources(sequencer) })
}

func (d *deployment) startCheckpoints(sequencer *engine.Task) {
	count := 0
	for _, tasks := range d.tasks {
		for _, task := range tasks {
			d.recovery.Enrol(task)
			count++
		}
	}
	d.recovery.Series.Start(count, sequencer.Interrupt)
}

// layInputs connects the tasks of s to those of the stages before it.
func (d *deployment) layInputs(s *stage) {
	if len(s.inputs) > 0 && s.inputs[0].kind == sorted {
		var producers []*engine.Task
		for _, l := range s.inputs {
			producers = append(producers, d.tasks[l.from.stage][0])
		}
		d.addInlet(d.tasks[s][0], len(producers), func(reader *engine.Task) engine.Inlet {
			d.merges[s] = engine.NewTimeMerge(producers, reader, s.head.Trace != nil)
			return d.merges[s]
		})
		return
	}
	for _, l := range s.inputs {
		producers := d.tasks[l.from.stage]
		d.lanes[l] = make([][]*engine.Lane, len(producers))
		for _, consumer := range d.tasks[s] {
			d.addInlet(consumer, len(producers), func(reader *engine.Task) engine.Inlet {
				lanes := make([]*engine.Lane, len(producers))
				for i, producer := range producers {
					lanes[i] = engine.NewLane(producer, reader)
					if l.descends() {
						lanes[i].Overflow = d.job.NewSite(l.from.collection.Producer, producer).Overflow()
					}
					d.lanes[l][i] = append(d.lanes[l][i], lanes[i])
				}
				if l.from.stage.splitsEpochs() {
					return engine.NewMergingInlet(lanes)
				}
				return engine.DealtInlet(lanes)
			})
		}
	}
}

func (d *deployment) addInlet(consumer *engine.Task, lanes int, inlet func(reader *engine.Task) engine.Inlet) {
	if d.WrapFanIn != nil && lanes > 1 {
		d.inlets[consumer] = append(d.inlets[consumer], d.WrapFanIn(inlet, consumer))
	} else {
		d.inlets[consumer] = append(d.inlets[consumer], inlet(consumer))
	}
}

func (d *deployment) runStage(s *stage, index int) {
	task := d.tasks[s][index]
	if merge := d.merges[s]; merge != nil {
		d.job.NewSite(s.head, task).KeepMerge(merge)
	}
	if !s.keyed && (s.head == nil || s.head.Kind != model.SideInputs) {
		task.RunEpochs(d.inlets[task], engine.Forward{Receiver: d.receiver(s.root, index), Task: task}, int64(index), int64(s.tasks))
		return
	}
	site, outputs := d.job.NewSite(s.head, task), d.outputs(s.head, index)
	site.Clock, site.Alarm = d.clock, d.alarms[task]
	site.Owns = func(shard int) bool { return engine.OwnerOf(shard, s.tasks) == index }
	var head engine.Head
	switch s.head.Kind {
	case model.SideInputs:
		head = site.SideInputs(outputs[0])
	case model.Group:
		head = site.Group(outputs[0])
	case model.Combine:
		head = site.Combine(outputs[0])
	default:
		head = site.Stateful(outputs)
	}
	task.RunEpochs(d.inlets[task], head, 0, 1)
}

func (d *deployment) outputs(step *model.Step, index int) []element.Receiver {
	var receivers []element.Receiver
	for _, output := range step.Outputs {
		receivers = append(receivers, d.receiver(d.streams[output], index))
	}
	return receivers
}

// receiver builds all that follows a stream in one task of its stage.
func (d *deployment) receiver(s *stream, index int) element.Receiver {
	task := d.tasks[s.stage][index]
	var receivers []element.Receiver
	for _, l := range s.links {
		receivers = append(receivers, d.outlet(l, index))
	}
	for _, step := range s.fused {
		site, outputs := d.job.NewSite(step, task), d.outputs(step, index)
		switch step.Kind {
		case model.Window:
			receivers = append(receivers, site.WindowInto(outputs[0]))
		case model.Probe:
			receivers = append(receivers, site.Probe())
		case model.Assign:
			receivers = append(receivers, site.Assign(outputs[0], outputs[1]))
		case model.Shed:
			receivers = append(receivers, site.Shed(outputs[0]))
		default:
			receivers = append(receivers, site.ParDo(outputs))
		}
	}
	return operator.FanOut(s.collection, receivers)
}

func (d *deployment) outlet(l *link, index int) element.Receiver {
	task := d.tasks[l.from.stage][index]
	route := engine.Route{Weigh: d.job.Weigher(), Traced: l.from.collection.Traced}
	if !l.from.owned {
		route.Detach = operator.Detacher(l.from.collection)
	}
	switch l.kind {
	case sorted:
		site, input := d.job.NewSite(l.consumer, task), slices.Index(l.to.inputs, l)
		rule := site.SortRule(l.from.collection)
		rule.Detach = route.Detach
		sorter := d.merges[l.to].Input(input, rule)
		site.KeepSorter(input, sorter)
		return sorter
	case routed:
		route.AppendKey = d.job.NewSite(l.consumer, task).KeyEncoder()
	}
	if l.from.stage.splitsEpochs() {
		route.Marking = engine.ByCause
	} else if l.to.splitsEpochs() && emitsByPosition(l.consumer) {
		route.Marking = engine.ByPosition
	}
	return engine.NewOutlet(task, d.lanes[l][index], route)
}
