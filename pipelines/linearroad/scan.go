package linearroad

// scanPlain reads a row of bare integers in one pass, or gives up.
func scanPlain(row []int32, text []byte, delimiter byte, exact bool) bool {
	const maxDigits = 9                // always fits an int32
	i, end := uint(0), uint(len(text)) // unsigned, which spares the bounds checks
	for column := range row {
		if i+1 < end && text[i+1] == delimiter && text[i]-'0' <= 9 { // half of the columns have one digit
			row[column] = int32(text[i] - '0')
			i += 2
			continue
		}
		negative := i < end && text[i] == '-'
		if negative {
			i++
		}
		start, n := i, int32(0)
		for ; i < end && text[i]-'0' <= 9; i++ {
			n = n*10 + int32(text[i]-'0')
		}
		if i == start || i-start > maxDigits || i < end && text[i] != delimiter {
			return false
		}
		if negative {
			n = -n
		}
		row[column] = n
		i++
	}
	return !exact || i >= end
}
