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
	const maxKnown = 1 << 20
	if n.previous == nil {
		n.known, n.previous = map[string]*knownName{}, new(knownName)
	}
	name := n.previous.next
	if name == nil || name.field != string(field) {
		if name = n.known[string(field)]; name == nil {
			text := csvline.Text(field)
			if len(n.known) >= maxKnown {
				return text
			}
			if name = (&knownName{field: text, text: text}); text != string(field) {
				name.field = string(field)
			}
			n.known[name.field] = name
		}
		n.previous.next = name
	}
	n.previous = name
	return name.text
}
