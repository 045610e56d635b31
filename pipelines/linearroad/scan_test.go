package linearroad

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestScanPlainAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		fields, want, plain := make([]string, 4), make([]int32, 4), true
		for i := range fields {
			field := make([]byte, random.IntN(11))
			for k := range field {
				if field[k] = byte('0' + random.IntN(10)); random.IntN(40) == 0 {
					field[k] = "-/: \x00\xb0\xff"[random.IntN(7)] // beside the digits, or like them but for a bit
				}
			}
			fields[i] = string(field)
			n, err := strconv.ParseInt(fields[i], 10, 32)
			want[i], plain = int32(n), plain && err == nil && len(strings.TrimPrefix(fields[i], "-")) <= 9
		}
		line, got := strings.Join(fields, ","), make([]int32, 4)
		if ok := scanPlain(got, []byte(line), ',', true); ok != plain || ok && !slices.Equal(got, want) {
			t.Fatalf("%q gives %v and %t, want %v and %t", line, got, ok, want, plain)
		}
	}
}
