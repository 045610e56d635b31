package transforms

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/native"
)

// savedSink is what a checkpoint has of a sink, as JSON. Fields may be added; any
// other change needs a new version.
type savedSink struct {
	Version int `json:"version"`
	// One of these is set.
	File   *filePosition   `json:"file,omitempty"`
	Stream *streamPosition `json:"stream,omitempty"`
	Topic  *topicPosition  `json:"topic,omitempty"`
}

const savedSinkVersion = 1

func (s savedSink) encode() ([]byte, error) {
	s.Version = savedSinkVersion
	return json.Marshal(s)
}

func (s savedSink) keep(kept native.Kept) (_ native.Kept, err error) {
	kept.State, err = s.encode()
	return kept, err
}

// restore returns the position that pick finds in a state, or the start if there is no state.
func restore[P any](state []byte, pick func(savedSink) *P) (start P, err error) {
	if state == nil {
		return start, nil
	}
	var saved savedSink
	switch err := json.Unmarshal(state, &saved); {
	case saved.Version > savedSinkVersion:
		return start, fmt.Errorf("its checkpoint has format version %d, and this Tiebeam reads up to %d; upgrade Tiebeam", saved.Version, savedSinkVersion)
	case err != nil || saved.Version < 1:
		return start, errors.New("its checkpoint is not that of a sink")
	case pick(saved) == nil:
		return start, errors.New("the job has so far written to another kind of output; give the same as before")
	}
	return *pick(saved), nil
}

// resumeSink opens the sink of a job that takes checkpoints, and sets r.Save.
func resumeSink(ctx context.Context, path string, r *native.Recovery) (lineWriter, error) {
	if broker.IsURL(path) {
		return resumeTopic(ctx, path, r)
	}
	if isStream(path) {
		return resumeStream(ctx, path, r)
	}
	return resumeFile(ctx, path, r)
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular()
}
