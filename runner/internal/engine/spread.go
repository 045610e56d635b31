package engine

// Spread says which of a stage's tasks work, and on what. The others see only barriers.
// It never changes; another takes its place at a barrier.
type Spread struct {
	// Active lists the tasks in order. Without keys they are the first so many.
	Active []int
	// Owners has the task of each shard, if the stage is keyed.
	Owners [Shards]int
	// Helpers has the task that shares a hot key with its owner, by encoded key.
	Helpers map[string]int
}

// Pick returns the lanes of the active tasks, and the rest.
func (s *Spread) Pick(lanes []*Lane) (active, idle []*Lane) {
	for i, lane := range lanes {
		if len(active) < len(s.Active) && s.Active[len(active)] == i {
			active = append(active, lane)
		} else {
			idle = append(idle, lane)
		}
	}
	return active, idle
}
