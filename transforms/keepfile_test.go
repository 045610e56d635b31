package transforms_test

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/internal/textfile"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/transforms"
)

// expectResumable resumes from every bookmark, and compares with a plain run.
func expectResumable(t *testing.T, reader caller, every int) {
	t.Helper()
	plain, dir := new(process).run(t.Context(), t, reader), t.TempDir()
	whole := (&process{dir: dir, every: every}).run(t.Context(), t, reader)
	if whole.expectRest(t, plain); len(whole.marks) < 3 || plain.counted() == 0 {
		t.Fatalf("only %d bookmarks and %d records: %v", len(whole.marks), plain.counted(), plain.err)
	}
	for _, from := range whole.marks {
		(&process{dir: dir, from: from}).run(t.Context(), t, reader).expectRest(t, plain)
	}
}

// shuffledSeconds has disorder, jumps and junk.
func shuffledSeconds(seed uint64, lines int, endings ...string) string {
	var text strings.Builder
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range lines {
		switch random.IntN(20) {
		case 0:
			text.WriteString("é" + strings.Repeat("x", random.IntN(2000)))
		case 1:
			fmt.Fprint(&text, i+5000)
		default:
			fmt.Fprint(&text, i/2+random.IntN(5))
		}
		if i < lines-1 {
			text.WriteString(endings[random.IntN(len(endings))])
		}
	}
	return text.String()
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func TestFilesResumeAnywhere(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"plain": func(text string) string { return text },
		"bom":   func(text string) string { return "\ufeff" + text },
		"gzip":  gzipped,
		"utf-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return text
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed, disorder := range []time.Duration{0, 3 * time.Second} {
				options := transforms.ReadOptions{MaxDisorder: disorder, MaxJump: time.Hour}
				expectResumable(t, secondsReader(testkit.File(t, "short", save(shuffledSeconds(uint64(seed), 40, "\n", "\r\n", "\r"))), options), 1)
				expectResumable(t, secondsReader(testkit.File(t, "beyond a buffer", save(shuffledSeconds(uint64(seed), 3000, "\r\n"))), options), 700)
			}
		})
	}
	t.Run("jumps in a row", func(t *testing.T) {
		expectResumable(t, secondsReader(testkit.File(t, "numbers", "0"+strings.Repeat("\n900", 20)), transforms.ReadOptions{MaxJump: time.Minute}), 1)
	})
}

func TestMeterFilesResumeAnywhere(t *testing.T) {
	const autumn = "2024-10-27 01:30,a,1\n2024-10-27 02:00,a,2\n2024-10-27 02:30,a,3\n2024-10-27 02:30,b,3\n2024-10-27 02:00,a,4\n2024-10-27 02:30,a,5\n2024-10-27 02:30,b,6\n2024-10-27 03:00,a,7"
	const nem12 = "100,NEM12,202405030000,FROM,TO\n200,N1,E1B1,1,E1,N1,M1,Wh,720,\n300,20240501,.5,2,A\n300,20240502,7,3,V\n400,1,1,N,,\n400,2,2,A,,\n" +
		"200,N1,E1B1,2,B1,N1,M1,kWh,720,\n300,20240503,250,,A\n300,20240504,1,2,A"
	for name, c := range map[string]struct {
		format smartgrid.Format
		text   string
	}{
		"rows":              {text: "Export\n\ntimestamp,meter,value\n2024-01-01 01:00,7,1.5\n2024-01-01 01:00,8,x\ntimestamp,meter,value\n2024-01-01 02:00,8,0"},
		"hours":             {text: "25,7,1.5\n26,8,0\n27,8,1"},
		"columns":           {text: "time;a;b\n2024-01-01;0,5;1\n2024-01-02;1.250;2\n2024-01-03;1.25;2"},
		"guessed columns":   {text: "timestamp,x,y\n2024-01-01,1,5\n2024-01-01,2,5"},
		"date and time":     {text: "date,time,meter,kWh\n01/13/2024,1:00,7,1\n02/01/2024,2:00,7,1\n13/02/2024,2:00,7,1"},
		"looking ahead":     {text: "date;a\n01/04/2024;1\n02/04/2024;1.250\n13/04/2024;0,5"},
		"days":              {smartgrid.Format{Layout: smartgrid.Days}, "id,date,0:00,12:00\n7,2024-05-01,1,2\n7,2024-05-02,3,4"},
		"given header":      {smartgrid.Format{Header: "kWh;date", Stamps: smartgrid.End, Scale: 2}, "1;2024-05-01\n2;2024-05-02\n3;2024-05-03"},
		"channels":          {smartgrid.Format{Channel: "E1"}, "time,meter,channel,value\n2024-05-01,a,E1,1\n2024-05-02,a,B1,2\n2024-05-03,a,B1,2"},
		"summer time ends":  {smartgrid.Format{TimeZone: "Europe/Berlin"}, "timestamp,meter,value\n" + autumn},
		"offsets":           {text: "timestamp,m\n2024-10-27T02:30:00+02:00,1\n2024-10-27T02:00:00+01:00,2\n2024-10-27T03:00:00+01:00,3"},
		"NEM12":             {text: nem12 + "\n900"},
		"NEM12 cut short":   {text: nem12},
		"NEM12 one channel": {smartgrid.Format{Channel: "B1"}, nem12 + "\n900"},
	} {
		t.Run(name, func(t *testing.T) {
			options := smartgrid.ReadOptions()
			options.KeepGoing = true
			expectResumable(t, transforms.Reader[smartgrid.Reading](c.format, options, testkit.File(t, "meters.csv", c.text)), 1)
		})
	}
}

func TestRoadFilesResumeAnywhere(t *testing.T) {
	options := transforms.ReadOptions{KeepGoing: true, MaxDisorder: time.Second}
	for _, text := range []string{
		"0,30,7,55,1,2,0,8,45545\nthe end\n0,31,7,55,1,2,0,8,45546\n2,31,7,-1,-1,-1,-1,-1,-1,5",
		"Traffic\ntime;type;vid;speed;xway;lane;dir;seg;pos;day;qid\n30;0;7;55;1;2;0;8;45545\n31;3;7;-1;0;-1;-1;-1;-1;4;9",
	} {
		expectResumable(t, transforms.Reader[linearroad.Report](linearroad.Format{Full: true}, options, testkit.File(t, "reports", text)), 1)
	}
	for _, text := range []string{"1,2,0,5\n1,3,0,6,7\n2,3,0,6", "day,vid,xway,tolls,note\n1,2,0,5,x\n1,3,0,6,y"} {
		expectResumable(t, transforms.Reader[linearroad.Spending](linearroad.HistoryFormat{}, options, testkit.File(t, "history", text)), 1)
	}
}

func TestSomeFilesTakeNoBookmarks(t *testing.T) {
	path := testkit.File(t, "numbers", "2\n1\n3")
	for name, reader := range map[string]caller{
		"sorted":        secondsReader(path, transforms.ReadOptions{Sort: transforms.SortAuto}),
		"not resumable": transforms.Reader[int](seconds{}, transforms.ReadOptions{MaxDisorder: time.Minute}, path),
	} {
		p := (&process{dir: t.TempDir(), every: 1}).run(t.Context(), t, reader)
		if p.values.Expect(t, "1", "2", "3"); len(p.marks) > 0 {
			t.Errorf("%s: left %d bookmarks", name, len(p.marks))
		}
	}
}

func TestResumedFile(t *testing.T) {
	text := shuffledSeconds(1, 3000, "\n")
	path, dir := testkit.File(t, "numbers", text), t.TempDir()
	reader := secondsReader(path, transforms.ReadOptions{})
	marks := (&process{dir: dir, every: 1000}).run(t.Context(), t, reader).marks
	last, total := marks[len(marks)-1], 0

	(&process{dir: dir, from: last}).run(textfile.WithProgress(t.Context(), func(n int) { total += n }), t, reader)
	if total != len(text) {
		t.Errorf("the progress came to %d of %d bytes", total, len(text))
	}
	testkit.ExpectError(t, (&process{dir: dir, from: mark{data: []byte{9}}}).run(t.Context(), t, reader).err, "numbers: the checkpoint's bookmark: it has version 9")
	if err := os.Truncate(path, 70_000); err != nil {
		t.Fatal(err)
	}
	testkit.ExpectError(t, (&process{dir: dir, from: last}).run(t.Context(), t, reader).err, "numbers: it is shorter")
}

func TestBookmarkOfVersion1StillOpens(t *testing.T) {
	const stored = "01edcf9adef4a6e220010106818080180180adeba69863808ac7a8986300015e0100001074696d652c6d657465722c76616c7565022c000400000000" +
		"ffdb8ff9ce0300000110323032342d30312d30312030303a333080adeba6986380adeba698630080adeba6986380adeba69863000106000102010000" +
		"01010400000001010180d08fa598630000010280adeba69863008080801801620000000000000040066d657465727306060000808ac7a89863008080" +
		"80100161000000000000f03f066d65746572730406000080d08fa59863ffffffffffffffffff017a010000000000"
	path := testkit.File(t, "meters.csv", "time,meter,value\r\n2024-01-01 01:00,a,1\r\n2024-01-01 00:30,b,2\r\n2024-01-01 00:45,c,3\r\n")
	ctx := textfile.WithAlias(t.Context(), path, "meters")
	reader := transforms.Reader[smartgrid.Reading](smartgrid.Format{}, transforms.ReadOptions{MaxDisorder: time.Hour}, path)
	data, _ := hex.DecodeString(stored)
	(&process{dir: t.TempDir(), from: mark{data: data}}).run(ctx, t, reader).expectRest(t, new(process).run(ctx, t, reader))
}

func TestDrainedFileEndsInTheSamePlace(t *testing.T) {
	path := testkit.File(t, "numbers", shuffledSeconds(1, 2000, "\n"))
	for name, c := range map[string]struct {
		options transforms.ReadOptions
		after   int
	}{
		"in order":           {transforms.ReadOptions{MaxDisorder: 3 * time.Second, MaxJump: time.Hour}, 300},
		"before it's sorted": {transforms.ReadOptions{Sort: transforms.SortAlways}, 10},
		"once it's sorted":   {transforms.ReadOptions{Sort: transforms.SortAlways}, 300},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				reader, dir := secondsReader(path, c.options), t.TempDir()
				first := (&process{dir: dir, mode: journal.Recording, every: 100, after: map[int]func(*process){c.after: drain}}).run(t.Context(), t, reader)
				if first.err != nil || len(first.out) > 1000 {
					t.Fatalf("%d elements came: %v", len(first.out), first.err)
				}
				(&process{dir: dir, mode: journal.Replaying, after: map[int]func(*process){1: drain}}).run(t.Context(), t, reader).expectRest(t, first)
				for _, from := range first.marks {
					(&process{dir: dir, from: from}).run(t.Context(), t, reader).expectRest(t, first)
				}
			})
		})
	}
}

func TestRepeatedRecordsAreNeitherPacedNorDrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, reader := time.Now(), secondsReader(testkit.File(t, "numbers", "0\n100\n200\n210"), transforms.ReadOptions{Pace: 1})
		if (&process{dir: t.TempDir(), repeats: 2}).run(t.Context(), t, reader); time.Since(start) != 10*time.Second {
			t.Errorf("took %v", time.Since(start))
		}
		reader = secondsReader(testkit.File(t, "ones", strings.Repeat("1\n", 2000)), transforms.ReadOptions{})
		p := (&process{dir: t.TempDir(), repeats: 1000, after: map[int]func(*process){1: drain}}).run(t.Context(), t, reader)
		if len(p.out) < 1000 || len(p.out) == 2000 {
			t.Errorf("the drain came after %d records", len(p.out))
		}
	})
}

func TestIdentity(t *testing.T) {
	identity := func(input string, options transforms.ReadOptions) (string, map[string]string) {
		var fn native.Identified = transforms.Reader[smartgrid.Reading](smartgrid.Format{}, options, input)
		return fn.Identity(textfile.WithAlias(t.Context(), input, "generated"))
	}
	path := testkit.File(t, "one", "")
	want, inputs := identity(path, transforms.ReadOptions{})
	if got, _ := identity(testkit.File(t, "other", ""), transforms.ReadOptions{TempDir: "there", Sort: transforms.SortNever}); got != want || inputs["generated"] != path {
		t.Errorf("got %s, want %s, with the inputs %v", got, want, inputs)
	}
	if got, _ := identity(path, transforms.ReadOptions{MaxDisorder: 1}); got == want {
		t.Error("the disorder does not count")
	}
	want, inputs = identity("script://here/1?limit=5", transforms.ReadOptions{})
	if got, _ := identity("script://me:secret@here/1?ca=absent&limit=5", transforms.ReadOptions{}); got != want || len(inputs) > 0 || !strings.Contains(got, "limit=5") {
		t.Errorf("got %s, want %s, with the inputs %v", got, want, inputs)
	}
}
