package runner

import (
	"errors"
	"flag"
	"time"
)

// Checkpoints makes the job survive crashes (--tiebeam_checkpoint_dir). It saves its
// state in dir, and the same job with the same dir goes on from there, to the output of
// an undisturbed run. Workers, parallelism and fusion may differ. Once the job has
// finished, running it again does nothing. To stop it for now, cancel its context.
func Checkpoints(dir string) Option { return func(s *settings) { s.recovery.dir = dir } }

// CheckpointInterval sets the time between two checkpoints (--tiebeam_checkpoint_interval).
// The default is a second. Zero takes one after every epoch, which suits a test.
func CheckpointInterval(d time.Duration) Option { return func(s *settings) { s.recovery.interval = d } }

// Record keeps in dir all that a live run cannot be given again: what it reads from
// brokers and pipes, and what the clock decides (--tiebeam_record).
func Record(dir string) Option { return func(s *settings) { s.recovery.record = dir } }

// Replay repeats the run that [Record] has kept, without its brokers and to the same
// results (--tiebeam_replay). The pipeline may add provenance and have other sinks.
func Replay(dir string) Option { return func(s *settings) { s.recovery.replay = dir } }

// Replica makes this process one of several that run the same job on the same broker
// input (--tiebeam_replica). A Kafka or JetStream sink then gets each result once, from
// whichever has it first. They agree through the topic at url, which must be theirs alone
// and whose connector the program must import. Each needs [Checkpoints] of its own.
func Replica(url string) Option { return func(s *settings) { s.recovery.replica = url } }

type recoverySettings struct {
	dir, record, replay, replica string
	interval                     time.Duration
}

var (
	checkpointDirFlag      = flag.String("tiebeam_checkpoint_dir", "", "Directory in which the job saves its state, and from which it resumes.")
	checkpointIntervalFlag = flag.Duration("tiebeam_checkpoint_interval", time.Second, "Time between two checkpoints (0: after every epoch).")
	recordFlag             = flag.String("tiebeam_record", "", "Directory in which to record live input and the clock's decisions.")
	replayFlag             = flag.String("tiebeam_replay", "", "Directory of a recorded run to repeat.")
	replicaFlag            = flag.String("tiebeam_replica", "", "URL of the topic through which this job agrees with its replicas.")
)

func recoveryFromFlags() recoverySettings {
	return recoverySettings{*checkpointDirFlag, *recordFlag, *replayFlag, *replicaFlag, *checkpointIntervalFlag}
}

func (s settings) validateRecovery() error {
	switch r := s.recovery; {
	case r.interval < 0:
		return errors.New("the checkpoint interval cannot be negative")
	case r.replay != "" && r.dir+r.record+r.replica != "":
		return errors.New("a replay takes no checkpoints, and is neither recorded nor a replica")
	case r.replica != "" && r.dir == "":
		return errors.New("a replica needs a checkpoint directory of its own")
	case r.replica != "" && r.record != "":
		return errors.New("a replica cannot be recorded")
	case r.replica != "" && s.drain != nil:
		return errors.New("a replica cannot be drained, since the others go on")
	case r.dir != "" && s.shedding.log != "":
		return errors.New("a job with checkpoints has no shedding log; record it instead")
	}
	return nil
}
