// Package pipelines holds the four queries with which GeneaLog was evaluated, and
// a meter concentrator's, as ordinary Beam code to copy from.
//
//	linearroad.Read ── StoppedCars ── Accidents
//	smartgrid.Read ─┬─ Blackouts
//	                ├─ Anomalies
//	                └─ MeterValidation
//
// They take any collection of the right record type whose elements have their
// event time as timestamp.
package pipelines
