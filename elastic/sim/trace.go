package sim

import "math"

// Days returns rates from 20 to 640 records per second: a day of 1,440 intervals, with a
// ripple that does not repeat with it.
func Days(intervals int) []float64 {
	rates := make([]float64, intervals)
	for i := range rates {
		t := 2 * math.Pi * float64(i)
		rates[i] = math.Floor(330.5 + 250*math.Sin(t/1440) + 60*math.Sin(t/97))
	}
	return rates
}
