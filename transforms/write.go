package transforms

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/colcheck"
	"github.com/tiebeam/tiebeam/internal/enlist"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/textfile"
)

func init() {
	enlist.DoFn(register.Function1x1, func(f *writeFn) func(beam.T) error { return f.ProcessElement })
}

// WriteLines writes each string of col as a line of the file at path, in the
// order of col. The file is replaced when the job starts, and lines appear in it
// as their epochs end. The Beam counter tiebeam.lines_written has the total.
//
// The path "-" is standard output. A named pipe holds the job until it has a reader. The URL
// of a broker's topic, whose connector the program must import, gets a message for each line.
//
// In a job that takes checkpoints, a file, Kafka and JetStream get each line exactly
// once. Standard output, a pipe and MQTT may get the last lines before a crash again.
func WriteLines(s beam.Scope, path string, col beam.PCollection) {
	s = s.Scope("transforms.WriteLines")
	requireType(s, col, typeOf[string]())
	beam.ParDo0(s, &writeFn{Path: path}, col)
}

// WriteJSON is [WriteLines] for the JSON encoding of each element.
func WriteJSON(s beam.Scope, path string, col beam.PCollection) {
	s = s.Scope("transforms.WriteJSON")
	colcheck.Ungrouped(s, col)
	if typex.IsKV(col.Type()) {
		panic(fmt.Errorf("%v: the collection holds pairs (%v); turn them into structs first", s, col.Type()))
	}
	beam.ParDo0(s, &writeFn{Path: path, JSON: true}, col)
}

var linesWritten = beam.NewCounter("tiebeam", "lines_written")

// writeFn has no outputs, so Tiebeam runs it as one task, in order.
type writeFn struct {
	Path string
	JSON bool

	out     lineWriter
	line    bytes.Buffer
	encoder *json.Encoder
	lines   int64 // in this bundle
}

type lineWriter interface {
	// write takes a line with its ending, and does not keep it.
	write(line []byte) error
	flush() error
	close() error
}

func (f *writeFn) Setup(ctx context.Context) (err error) {
	if err := native.RequireOrder(ctx, "an ordered sink"); err != nil {
		return err
	}
	f.encoder = json.NewEncoder(&f.line)
	f.encoder.SetEscapeHTML(false)
	if r := native.RecoveryOf(ctx); r != nil && r.Job != "" {
		f.out, err = resumeSink(ctx, f.Path, r)
	} else {
		f.out, err = createSink(ctx, f.Path)
	}
	return err
}

func createSink(ctx context.Context, path string) (lineWriter, error) {
	if broker.IsURL(path) {
		return createTopic(ctx, path)
	}
	return createFile(ctx, path)
}

// Identity leaves out a file's path and a topic's servers, in which replicas may
// differ. The sink itself notices if they lead to other content.
func (f *writeFn) Identity(context.Context) (settings string, inputs map[string]string) {
	target := "local"
	if broker.IsURL(f.Path) {
		target = broker.Name(f.Path)
		if a, err := broker.Parse(f.Path, broker.Writing); err == nil { // or Setup reports it
			target = fmt.Sprintf("%s %q %s", a.Scheme, a.Topic, cmp.Or(a.Options.Get("partition"), "0"))
		}
	}
	return fmt.Sprintf("%s json=%t", target, f.JSON), nil
}

func (f *writeFn) ProcessElement(v beam.T) error {
	f.lines++
	if f.line.Reset(); !f.JSON {
		f.line.WriteString(v.(string))
		f.line.WriteByte('\n')
	} else if err := f.encoder.Encode(v); err != nil {
		return err
	}
	return f.out.write(f.line.Bytes())
}

func (f *writeFn) FinishBundle(ctx context.Context) error {
	linesWritten.Inc(ctx, f.lines)
	f.lines = 0
	return f.out.flush()
}

func (f *writeFn) Teardown() error {
	if f.out == nil {
		return nil
	}
	return f.out.close()
}

const writeBufferBytes = 64 << 10

type fileWriter struct {
	file   *os.File
	buffer *bufio.Writer
}

func createFile(ctx context.Context, path string) (_ lineWriter, err error) {
	file := os.Stdout
	if path != "-" {
		if file, err = textfile.Create(ctx, path); err != nil {
			return nil, err
		}
	}
	return fileWriter{file, bufio.NewWriterSize(file, writeBufferBytes)}, nil
}

func (w fileWriter) write(line []byte) error {
	_, err := w.buffer.Write(line)
	return err
}

func (w fileWriter) flush() error { return w.buffer.Flush() }

func (w fileWriter) close() error {
	// Only a failed job leaves anything here, and then its last line is completed.
	if _ = w.flush(); w.file == os.Stdout {
		return nil
	}
	return w.file.Close()
}
