// Package spill moves grouped values to disk when a job nears its memory limit,
// and queues when a lower class falls behind.
//
// Spill files last no longer than the job that wrote them, so their format is
// private to one process and has no version.
package spill

import (
	"sync"
	"sync/atomic"
	"weak"
)

// Budget is the memory that all the groupings of a job may hold together.
type Budget struct {
	Bytes int64
	Dir   string

	used     atomic.Int64
	accounts atomic.Int64
	pins     pins

	mu    sync.Mutex
	files []weak.Pointer[File]
	names []string // of files that could not be removed while open
}

// Account is one task's part of a budget.
type Account struct {
	budget         *Budget
	held, reported int64
	writer         Writer
}

// NewAccount returns an account, or nil if there is no budget.
func (b *Budget) NewAccount() *Account {
	if b == nil {
		return nil
	}
	b.accounts.Add(1)
	return &Account{budget: b, writer: Writer{budget: b}}
}

// Share is what the account can hold without being asked to spill.
func (a *Account) Share() int64 { return a.budget.Bytes / (2 * a.budget.accounts.Load()) }

// Add records bytes as held, or if negative as freed. It reports whether the
// task should now spill what it holds.
func (a *Account) Add(bytes int64) (over bool) {
	a.held += bytes
	// The shared counter moves in steps, so that tasks do not fight over it.
	if change := a.held - a.reported; max(change, -change) > a.budget.Bytes>>10 {
		a.reported = a.held
		return a.budget.used.Add(change) > a.budget.Bytes && a.held > a.Share()
	}
	return false
}

// Close gives back what the account holds, and its share. It does nothing on nil.
func (a *Account) Close() {
	if a != nil {
		a.budget.used.Add(-a.reported)
		a.budget.accounts.Add(-1)
	}
}

// Writer returns the account's way to disk.
func (a *Account) Writer() *Writer { return &a.writer }
