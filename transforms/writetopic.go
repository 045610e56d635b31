package transforms

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tiebeam/tiebeam/internal/broker"
)

const messagesAtOnce = 1000

// topicWriter sends a message for each line.
type topicWriter struct {
	ctx     context.Context
	name    string
	sink    broker.Sink
	pending [][]byte
}

func createTopic(ctx context.Context, url string) (lineWriter, error) {
	address, err := broker.Parse(url, broker.Writing)
	if err != nil {
		return nil, err
	}
	sink, err := address.Create(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address.Name, err)
	}
	return &topicWriter{ctx: ctx, name: address.Name, sink: sink}, nil
}

func (w *topicWriter) write(line []byte) error {
	if w.pending = append(w.pending, bytes.Clone(line[:len(line)-1])); len(w.pending) < messagesAtOnce {
		return nil
	}
	return w.flush()
}

func (w *topicWriter) flush() error {
	if err := w.sink.Send(w.ctx, w.pending); err != nil {
		return fmt.Errorf("%s: %w", w.name, err)
	}
	w.pending = w.pending[:0]
	return nil
}

func (w *topicWriter) close() error {
	w.sink.Close()
	return nil
}
