package operator

import (
	"maps"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"github.com/tiebeam/tiebeam/runner/internal/element"
)

// contentOf returns a state's content, or the zero C if it is empty.
func contentOf[C any](s *stateStore, name string) (index int, content C, err error) {
	index, stored, err := s.find(name)
	content, _ = stored.(C)
	return index, content, err
}

func (s *stateStore) ReadBagState(name string) ([]any, []state.Transaction, error) {
	i, values, err := contentOf[[]any](s, name)
	if values == nil {
		return nil, nil, err
	}
	return copyList(values, s.specs[i].copyValue), nil, nil
}

func (s *stateStore) WriteBagState(write state.Transaction) error {
	i, values, err := contentOf[[]any](s, write.Key)
	if err == nil {
		s.set(i, append(values, s.specs[i].copyValue.Of(write.Val)))
	}
	return err
}

func (s *stateStore) ClearBagState(write state.Transaction) error { return s.clear(write) }

// mapState is the content of a map or a set, by encoded key.
type mapState = map[string]element.Pair

func (s *stateStore) findInMap(name string, key any) (index int, content mapState, encoded string, err error) {
	if index, content, err = contentOf[mapState](s, name); err != nil {
		return 0, nil, "", err
	}
	bytes, err := s.specs[index].encodeKey(nil, key)
	return index, content, string(bytes), err
}

func (s *stateStore) ReadMapStateValue(name string, key any) (any, []state.Transaction, error) {
	i, content, encoded, err := s.findInMap(name, key)
	if pair, ok := content[encoded]; ok && err == nil {
		return s.specs[i].copyValue.Of(pair.Value), nil, nil
	}
	return nil, nil, err
}

// ReadMapStateKeys lists the keys in order of their encoding.
func (s *stateStore) ReadMapStateKeys(name string) (keys []any, _ []state.Transaction, err error) {
	i, content, err := contentOf[mapState](s, name)
	for _, encoded := range slices.Sorted(maps.Keys(content)) {
		keys = append(keys, s.specs[i].copyKey.Of(content[encoded].Key))
	}
	return keys, nil, err
}

func (s *stateStore) WriteMapState(write state.Transaction) error {
	i, content, encoded, err := s.findInMap(write.Key, write.MapKey)
	if err != nil {
		return err
	}
	if content == nil {
		content = mapState{}
		s.set(i, content)
	}
	s.touch()
	content[encoded] = element.Pair{Key: s.specs[i].copyKey.Of(write.MapKey), Value: s.specs[i].copyValue.Of(write.Val)}
	return nil
}

func (s *stateStore) ClearMapStateKey(write state.Transaction) error {
	i, content, encoded, err := s.findInMap(write.Key, write.MapKey)
	s.touch()
	if delete(content, encoded); err == nil && len(content) == 0 {
		s.set(i, nil)
	}
	return err
}

func (s *stateStore) ClearMapState(write state.Transaction) error { return s.clear(write) }

// ReadOrderedListState leaves the sorting to Beam, which does it anyway.
func (s *stateStore) ReadOrderedListState(name string) ([]any, []state.Transaction, error) {
	i, entries, err := contentOf[[]any](s, name)
	if entries == nil || s.specs[i].copyValue == nil {
		return entries, nil, err
	}
	return copyList(entries, func(v any) any {
		entry := v.(state.OrderedListEntry)
		entry.Value = s.specs[i].copyValue(entry.Value)
		return entry
	}), nil, nil
}

func (s *stateStore) WriteOrderedListState(write state.Transaction) error {
	i, entries, err := contentOf[[]any](s, write.Key)
	if err == nil {
		s.set(i, append(entries, state.OrderedListEntry{SortKey: write.MapKey.(int64), Value: s.specs[i].copyValue.Of(write.Val)}))
	}
	return err
}

func (s *stateStore) ClearOrderedListState(write state.Transaction) error {
	i, entries, err := contentOf[[]any](s, write.Key)
	if err != nil {
		return err
	}
	bounds := write.MapKey.([2]int64)
	entries = slices.DeleteFunc(entries, func(v any) bool {
		key := v.(state.OrderedListEntry).SortKey
		return key >= bounds[0] && key < bounds[1]
	})
	if len(entries) == 0 {
		s.set(i, nil)
	} else {
		s.set(i, entries)
	}
	return nil
}
