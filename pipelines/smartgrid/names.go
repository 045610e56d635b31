package smartgrid

import "github.com/tiebeam/tiebeam/internal/csvline"

// names lets the rows of one meter share one string. Files list their meters in
// the same order again and again, so it tries the name that came next last time.
type names struct {
	known    map[string]*knownName
	previous *knownName
}

type knownName struct {
	field, text string
	next        *knownName
}

func (n *names) of(field []byte) string {
	if n.previous == nil {
		n.known, n.previous = map[string]*knownName{}, new(knownName)
	}
	name := n.previous.next
	if name == nil || name.field != string(field) {
		if name = n.find(field); name == nil {
			return csvline.Text(field)
		}
		n.previous.next = name
	}
	n.previous = name
	return name.text
}

// find learns a name that is new, or returns nil if there is no room for it.
func (n *names) find(field []byte) *knownName {
	const maxKnown = 1 << 20
	if name := n.known[string(field)]; name != nil || len(n.known) >= maxKnown {
		return name
	}
	text := csvline.Text(field)
	name := &knownName{field: text, text: text} // one string serves both, if they are equal
	if text != string(field) {
		name.field = string(field)
	}
	n.known[name.field] = name
	return name
}
