package main

import (
	"context"
	"fmt"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
)

// logger shows the job's messages as plain lines, from some severity up.
type logger struct{ least log.Severity }

func (l logger) Log(_ context.Context, severity log.Severity, _ int, text string) {
	if severity >= l.least {
		fmt.Fprintln(os.Stderr, text)
	}
}
