package identity

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/internal/recoverypb"
)

// A file up to wholeUpTo is hashed whole. Of a larger one, which a job must not have to
// read again to resume, there are samples and the time of its last change.
const wholeUpTo, samples, sampleBytes = 32 << 20, 64, 32 << 10

func describeFile(name, path string) (*recoverypb.Input, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	input := &recoverypb.Input{Name: []byte(name), Size: info.Size(), ModifiedNanos: info.ModTime().UnixNano(), Whole: info.Size() <= wholeUpTo}
	parts := []io.Reader{file}
	if !input.Whole {
		parts = nil
		for i := range int64(samples) {
			parts = append(parts, io.NewSectionReader(file, (input.Size-sampleBytes)*i/(samples-1), sampleBytes))
		}
	}
	hash := xxhash.New()
	_, err = io.Copy(hash, io.MultiReader(parts...))
	input.Hash = hash.Sum64()
	return input, err
}

func compareInputs(then, now *recoverypb.Job, byTime bool) error {
	for _, old := range then.GetInputs() {
		i := slices.IndexFunc(now.GetInputs(), func(input *recoverypb.Input) bool { return string(input.GetName()) == string(old.GetName()) })
		if i < 0 {
			return fmt.Errorf("the input %s is missing, or is no longer a file", old.GetName())
		}
		switch input := now.GetInputs()[i]; {
		case input.GetSize() != old.GetSize():
			return fmt.Errorf("the input %s has changed: it had %d bytes, and has %d", old.GetName(), old.GetSize(), input.GetSize())
		case input.GetHash() != old.GetHash():
			return fmt.Errorf("the input %s has changed: it has other content", old.GetName())
		case byTime && !old.GetWhole() && input.GetModifiedNanos() != old.GetModifiedNanos():
			return fmt.Errorf("the input %s has changed: it has been written to or copied (if its content is the same, run touch -d %s on it)",
				old.GetName(), time.Unix(0, old.GetModifiedNanos()).UTC().Format(time.RFC3339Nano))
		}
	}
	return nil
}
