package pack

import (
	"encoding/hex"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type tree struct {
	Label    any
	Children []*tree
}

type oneWord struct{ p *int }

type everything struct {
	Number  int8
	Small   float32
	Complex complex64
	Big     *big.Int
	Table   map[string][]uint16
	Set     map[int]struct{}
	Array   [2]bool
	ID      [3]byte
	Empty   []byte
	Nil     []string
	Nothing []struct{}
	Tree    tree
	hidden  *string
}

func init() {
	Register(reflect.TypeFor[everything]())
	Register(reflect.TypeFor[oneWord]())
	Register(reflect.TypeFor[*wrapperspb.StringValue]())
}

var sample = everything{
	-3, 0.1, 1 + 2i, big.NewInt(-1 << 20), map[string][]uint16{"a": {65535}}, map[int]struct{}{7: {}}, [2]bool{false, true}, [3]byte{255, 0, 1},
	[]byte{}, nil, make([]struct{}, 300), tree{map[string]any{"key": []any{1, "two", nil, oneWord{new(5)}}}, []*tree{{Label: new(2.5)}, nil}}, new("secret"),
}

func roundTrip(t *testing.T, v any) any {
	t.Helper()
	data, err := Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	read, err := Unmarshal[any](data)
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestEveryFieldSurvives(t *testing.T) {
	for _, want := range []any{sample, &sample, nil, oneWord{}, map[string]int(nil), struct{}{}} {
		if got := roundTrip(t, want); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if got := roundTrip(t, wrapperspb.String("north")); !proto.Equal(got.(proto.Message), wrapperspb.String("north")) {
		t.Errorf("got %v", got)
	}
}

func TestTimesKeepTheirZones(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Skip(err)
	}
	for _, want := range []time.Time{{}, time.Now().Round(0), time.Now().In(berlin), time.Now().In(time.FixedZone("east", 3600))} {
		got, later := roundTrip(t, want).(time.Time), 180*24*time.Hour
		if got.Add(later).Format(time.RFC3339Nano) != want.Add(later).Format(time.RFC3339Nano) || got.IsZero() != want.IsZero() {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestBytesAreThoseOfVersion1(t *testing.T) {
	data, err := Marshal(tree{int32(-2), []*tree{{Label: "a"}}})
	if got := hex.EncodeToString(data); err != nil || got != "010005696e743332b0acc1d09ddbab83b50103010101020006737472696e67d0e6fac2ba97e78934016100" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWhatCannotBeWrittenIsNamed(t *testing.T) {
	type stranger struct{ N int }
	loop := &tree{}
	loop.Children = []*tree{loop}
	for want, v := range map[string]any{"refers to itself": loop, "pack.stranger, which must be registered": tree{Label: stranger{}}} {
		if _, err := Marshal(v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := Check(reflect.TypeFor[struct{ Inner []struct{ f func() } }]()); err == nil || !strings.Contains(err.Error(), ".Inner.f is a func()") {
		t.Errorf("got %v", err)
	}
}

func TestChangedFieldsAreNoticed(t *testing.T) {
	var data []byte
	{
		type reading struct{ Low, High int }
		Register(reflect.TypeFor[reading]())
		data, _ = Marshal[any](reading{1, 2})
	}
	type reading struct{ High, Low int }
	Register(reflect.TypeFor[reading]())
	if _, err := Unmarshal[any](data); err == nil || !strings.Contains(err.Error(), "the fields of pack.reading have changed") {
		t.Errorf("got %v", err)
	}
}

func TestBytesThatEndTooSoonAreAnError(t *testing.T) {
	data, _ := Marshal[any](sample)
	for n := range data {
		if _, err := Unmarshal[any](data[:n]); err == nil {
			t.Errorf("the first %d of %d bytes pass for a value", n, len(data))
		}
	}
}
