package timeline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
)

const (
	// A block of up to maxBlock lines is folded where it stands minRepeats times in a row.
	maxBlock, minRepeats = 12, 3
	maxText              = 400
)

// row is a line to print, or stands for lines that are not.
type row struct {
	line
	// number counts from 1, and is 0 for a gap.
	number int
	words  string
}

// String numbers the lines. It folds only those that repeat others.
func (l Lines) String() string {
	var b strings.Builder
	for _, r := range l.rows() {
		if r.number == 0 {
			b.WriteString(gap(r.words))
			continue
		}
		at, indent := r.at.Round(time.Millisecond), ""
		if at >= time.Minute {
			at = at.Round(time.Second)
		}
		if r.kind == fault {
			indent = faultMark
		} else if r.kind > begin {
			indent = "  "
		}
		fmt.Fprintf(&b, "%4d. %9v  %s%s\n", r.number, at, indent, r.words)
	}
	return b.String()
}

func gap(words string) string { return fmt.Sprintf("%17s(%s)\n", "", words) }

func (l Lines) rows() []row {
	var kept []row
	steady := l.Steady()
	for i, line := range l {
		if !line.idle || i >= len(l)-3 {
			line.actor = steady(line.actor)
			kept = append(kept, row{line: line, number: i + 1, words: snapshot.Cut(strings.ReplaceAll(steady(line.text()), "\n", "; "), maxText)})
		}
	}
	kept, repeated := foldRepeats(kept)
	var rows []row
	last := 0
	gapUpTo := func(number int) {
		if number > last+1 {
			rows = append(rows, row{words: Count(number-last-1, "line") + " left out" + repeated[last]})
		}
	}
	for _, r := range kept {
		gapUpTo(r.number)
		rows, last = append(rows, r), r.number
	}
	gapUpTo(len(l) + 1)
	return rows
}

// foldRepeats keeps the first copy of each block that repeats. It also returns what to say after that copy, by
// the number of its last line.
func foldRepeats(rows []row) (kept []row, repeated map[int]string) {
	repeated = map[int]string{}
	same := func(a, b row) bool { return a.words == b.words && a.actor == b.actor }
	for len(rows) > 0 {
		size, copies := 1, 1
		for block := 1; block <= maxBlock && copies == 1; block++ {
			n := 1
			for (n+1)*block <= len(rows) && slices.EqualFunc(rows[:block], rows[n*block:(n+1)*block], same) {
				n++
			}
			if n >= minRepeats {
				size, copies = block, n
			}
		}
		kept = append(kept, rows[:size]...)
		if copies > 1 {
			repeated[rows[size-1].number] = fmt.Sprintf(", which repeat the last %s", Count(size, "line"))
		}
		rows = rows[size*copies:]
	}
	return kept, repeated
}
