package transforms

import (
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/native"
)

// Class returns a child of s whose transforms have a priority class. Higher is
// more urgent, and 0, the lowest, is the default.
//
// What follows those transforms has their class, unless its own scope states one.
// What precedes them has at least their class. Tiebeam never fuses two classes, and
// lets a lower one fall behind on disk before it holds up a source that they share.
// Other runners ignore the declaration.
func Class(s beam.Scope, class int) beam.Scope {
	if class < 0 {
		panic(fmt.Errorf("%v: the class is %d, but the lowest is 0", s, class))
	}
	return native.Scope(s, "class", native.Class(class))
}

// Target returns a child of s whose outputs should come within latency of the
// record that causes them. It spreads as a [Class] does. The deadline policy
// schedules by it, and [Shed] begins to drop when it is missed. Other runners
// ignore the declaration.
func Target(s beam.Scope, latency time.Duration) beam.Scope {
	if latency <= 0 {
		panic(fmt.Errorf("%v: the latency target is %v, but must be positive", s, latency))
	}
	return native.Scope(s, "target", native.Target(latency))
}
