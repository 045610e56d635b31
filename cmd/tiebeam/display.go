package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
)

// eraseLine clears the progress bar before a result takes its line.
const eraseLine = "\r\x1b[K"

// progress shows the bytes read. It stays out of sight on short runs.
type progress struct {
	read       atomic.Int64
	stop, done chan struct{}
}

func newProgress(name string, total int64) *progress {
	const delay, refresh = 500 * time.Millisecond, 100 * time.Millisecond
	p := &progress{stop: make(chan struct{}), done: make(chan struct{})}
	if total == 0 {
		total = unknownSize
	}
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(name),
		progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
		progressbar.OptionSetSpinnerChangeInterval(0))
	go func() {
		defer close(p.done)
		for wait := delay; ; wait = refresh {
			select {
			case <-p.stop:
				fmt.Fprint(os.Stderr, eraseLine)
				return
			case <-time.After(wait):
				_ = bar.Set64(p.read.Load()) // fails only for a file that has grown
			}
		}
	}()
	return p
}

func (p *progress) add(bytes int) { p.read.Add(int64(bytes)) }

func (p *progress) finish() {
	close(p.stop)
	<-p.done
}
