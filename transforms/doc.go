// Package transforms holds Beam transforms for streams of sensor records, where
// the order of events is part of their meaning.
//
//	ReadFiles ─────────────┐
//	                       ├─ Merge ─ ProcessInOrder ─ WriteJSON
//	any ─ AssignTimestamps ┘
//
// A Beam collection is not sorted by time. [Merge] sorts collections into one as
// their watermarks advance, with a fixed rule for ties, and [ProcessInOrder] runs
// a state machine per key in that order. [Join] pairs two collections by key and
// window. [ReadFiles] and [AssignTimestamps] supply the watermarks that let all
// of these run in the memory of their open windows. [Parallel], [Pure] and [Exact]
// declare what the runner cannot see in a DoFn, and let it do more with one.
//
// Join and AssignTimestamps also run on other runners. The rest need
// --runner=tiebeam, and fail elsewhere instead of giving another order. A
// collection of the wrong type panics when the pipeline is built, as it does
// with Beam's own transforms.
package transforms
