package ratetrace

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct{ text, column, want string }{
		{"1\n2.5\n0\n", "", "[1 2.5 0]"},
		{"\ufeffrequests\r\n1\r\n\r\n# lunch\r\n2e3", "", "[1 2000]"},
		{"time,Arrival rate (1/s),note\n09:00,1.250,\"a, b\"\n09:01,2\n,,\n", "", "[1.25 2]"},
		{"Hourly rate\n\nZeit;Rate\n1;1,250\n2;2,5\n", "", "[1.25 2.5]"},
		{"t\tin\tout\n0\t1\t2\n", "OUT", "[2]"},
		{"t,in,out\n0,1,2\n", "2", "[1]"},
		{"0,7\n1,8\n", "2", "[7 8]"},
		{"error rate,rate\n1,2\n", "", "[2]"},

		{"", "", "t.csv has no rates"},
		{"rate\n", "", "t.csv has no rates"},
		{"0,7\n1,8\n", "", `t.csv:1: no column of "0,7" is headed "rate"`},
		{"in rate,out rate\n1,2\n", "", "t.csv:1: columns 1 and 2 could both be the rates"},
		{"a,b\n1,2\n", "c", `t.csv:1: there is no column "c"`},
		{"a,b\n1,2\n", "3", "t.csv:1: there is no column 3"},
		{"1O0\n2\n", "", `t.csv:1: the rate "1O0" is not a number`},
		{"NaN\n2\n", "", `t.csv:1: the rate "NaN" is not a number`},
		{"rate\nn/a\n2\n", "", `t.csv:2: the rate "n/a" is not a number`},
		{"rate\n1\n\n-2\n", "", `t.csv:4: the rate "-2" is negative`},
		{"rate\n1\n#N/A\n", "", `t.csv:3: the rate "#N/A" is not a number`},
		{"rate\n1e999\n", "", `t.csv:2: the rate "1e999" is too large`},
		{"rate\n1,5\n", "", `t.csv:2: "1,5" has 2 columns, not 1`},
		{"t,rate\n1,\n", "", "t.csv:2: the rate is missing"},
		{"t,rate\n1,\"1,250\"\n", "", `t.csv:2: the rate "1,250" may have a decimal mark or a thousands separator`},
		{"t;rate\n1;1.250\n", "", `t.csv:2: the rate "1.250" may have`},
		{"t;rate\n1;1,5\n2;2.5\n", "", `t.csv:3: the rate "2.5" has another decimal mark`},
		{"t,rate\n1,5\nTotal,5\n", "", `t.csv:3: "Total" is not an interval`},
	} {
		if err := os.WriteFile("t.csv", []byte(c.text), 0o644); err != nil {
			t.Fatal(err)
		}
		rates, err := Read(t.Context(), "t.csv", c.column)
		got := fmt.Sprint(rates)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}
