package operator

import "github.com/tiebeam/tiebeam/runner/internal/element"

// shedder runs transforms.Shed and its variants.
type shedder struct {
	*Site
	element.Receiver
	scaled element.Element
}

// Shed returns the receiver of a Shed step.
func (s *Site) Shed(output element.Receiver) element.Receiver {
	return &shedder{Site: s, Receiver: output}
}

func (s *shedder) Process(e *element.Element) {
	defer s.contain(e)
	value, kept, err := s.step.Admit(e.Value, s.task.Now())
	if s.check(err, e); !kept {
		s.trace.dropped(e, 0, "shed it")
		return
	}
	s.scaled = *e
	s.scaled.Value = value
	s.Receiver.Process(&s.scaled)
}
