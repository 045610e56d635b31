package operator

import (
	"errors"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/runner/internal/element"
)

func init() {
	pack.Register(reflect.TypeFor[native.Pair]())
	pack.Register(reflect.TypeFor[state.OrderedListEntry]())
}

// The runner's own containers are written by hand, so that their Go types are free to change.
const (
	plainValue = iota
	pairValue
	listValue
	mapValue
	groupsValue
	elementValue
)

func saveValue(e *pack.Encoder, v any) {
	switch v := v.(type) {
	case element.Pair:
		e.Uint(pairValue)
		e.Any(v.Key)
		e.Any(v.Value)
	case []any:
		e.Uint(listValue)
		saveList(e, v)
	case mapState:
		e.Uint(mapValue)
		e.Len(len(v))
		for encoded, pair := range v {
			e.String(encoded)
			saveValue(e, pair)
		}
	case element.Groups:
		e.Uint(groupsValue)
		e.Len(len(v))
		for _, values := range v {
			for item := range values.All() {
				e.Bool(true)
				e.Any(item)
			}
			e.Bool(false)
		}
	case element.Element:
		e.Uint(elementValue)
		saveElement(e, &v)
	default:
		e.Uint(plainValue)
		e.Any(v)
	}
}

func restoreValue(d *pack.Decoder) any {
	switch d.Uint() {
	case plainValue:
		return d.Any()
	case pairValue:
		return element.Pair{Key: d.Any(), Value: d.Any()}
	case listValue:
		return restoreList(d)
	case mapValue:
		content := mapState{}
		for range d.Len() {
			encoded := d.Text()
			content[encoded], _ = restoreValue(d).(element.Pair)
		}
		return content
	case groupsValue:
		groups := make(element.Groups, d.Len())
		for i := range groups {
			for d.Bool() {
				groups[i].List = append(groups[i].List, d.Any())
			}
		}
		return groups
	case elementValue:
		return restoreElement(d)
	}
	d.Fail(errors.New("a value is of no known kind"))
	return nil
}

func saveList(e *pack.Encoder, list []any) {
	e.Bool(list != nil)
	e.Len(len(list))
	for _, v := range list {
		saveValue(e, v)
	}
}

func restoreList(d *pack.Decoder) []any {
	exists, list := d.Bool(), make([]any, d.Len())
	for i := range list {
		list[i] = restoreValue(d)
	}
	if !exists {
		return nil
	}
	return list
}

func saveElement(e *pack.Encoder, of *element.Element) {
	e.Any(of.Key)
	saveValue(e, of.Value)
	e.Int(of.Time)
	saveSpan(e, of.Windows)
	savePane(e, of.Pane)
}

func restoreElement(d *pack.Decoder) element.Element {
	return element.Element{Key: d.Any(), Value: restoreValue(d), Time: d.Int(), Windows: restoreSpan(d), Pane: restorePane(d)}
}

func saveSpan(e *pack.Encoder, span element.Span) {
	if e.Bool(span != element.Global) {
		e.Int(span.Start)
		e.Int(span.End - span.Start)
	}
}

func restoreSpan(d *pack.Decoder) element.Span {
	if !d.Bool() {
		return element.Global
	}
	start := d.Int()
	return element.Span{Start: start, End: start + d.Int()}
}

func savePane(e *pack.Encoder, p *element.Pane) {
	if e.Bool(p != nil) {
		e.Uint(uint64(p.Timing))
		pack.Put(e, &[...]bool{p.IsFirst, p.IsLast})
		pack.Put(e, &[...]int64{p.Index, p.NonSpeculativeIndex})
	}
}

func restorePane(d *pack.Decoder) *element.Pane {
	if !d.Bool() {
		return nil
	}
	return &element.Pane{Timing: byte(d.Uint()), IsFirst: d.Bool(), IsLast: d.Bool(), Index: d.Int(), NonSpeculativeIndex: d.Int()}
}
