package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tiebeam/tiebeam/runner"
)

func newVerifyCommand() *cobra.Command {
	var sel selection
	cmd := &cobra.Command{
		Use:   "verify PIPELINE",
		Short: "Check that a pipeline gives the same bytes under several schedules",
		Long: "Run a reference pipeline under several schedules and compare every collection, element\n" +
			"by element. If they differ, name the first transform and element that do, and exit with 1.",
		Example: "  tiebeam verify accidents --input traffic.csv.gz",
	}
	sel.attach(cmd, func(ctx context.Context) error {
		size, err := sel.checkFiles()
		if err != nil {
			return err
		}
		if size == unknownSize {
			return errors.New("verify reads its input several times, so it needs files, not a pipe or a broker")
		}
		ctx, finishProgress := sel.showProgress(ctx, unknownSize)
		v, err := runner.Verify(ctx, func(s beam.Scope) { sel.results(s) })
		if finishProgress(); err == nil {
			fmt.Printf("%s is deterministic: %d schedules agree on %s elements in %d collections\n",
				sel.name, v.Schedules, humanize.Comma(v.Elements), v.Collections)
		}
		return err
	})
	return cmd
}
