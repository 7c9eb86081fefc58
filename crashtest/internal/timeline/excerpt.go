package timeline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const faultMark = ">>> "

var (
	// printedLine matches the number of a line and its text.
	printedLine = regexp.MustCompile(`^ *(\d+)\. +\S+  (.*)`)
	telling     = regexp.MustCompile(`^(step \d|the operator starts|  reads stale|  returns an error|  side effect)|: refused: `)
	routine     = regexp.MustCompile(`^  event on |: no change$|^  asks for a requeue| goes on$`)
	objectName  = regexp.MustCompile(`[A-Z]\w+ [\w.-]+/[\w.-]+`)
)

func parse(line string) (number int, text string) {
	if match := printedLine.FindStringSubmatch(line); match != nil {
		number, _ = strconv.Atoi(match[1])
		return number, match[2]
	}
	return 0, ""
}

// Excerpt cuts a printed timeline to at most so many lines, and folds events that follow one another. It keeps
// the faults, and prefers what is near those or the end, or is about an object that the subject names.
func Excerpt(timeline string, limit int, subject string) string {
	lines := slices.Collect(strings.Lines(timeline))
	// Each gap takes a line too.
	for keep := limit; ; keep-- {
		if text := join(lines, choose(lines, keep, subject)); strings.Count(text, "\n") <= limit || keep <= 1 {
			return text
		}
	}
}

func join(lines []string, shown []bool) string {
	var b strings.Builder
	last := 0
	for i, line := range lines {
		number, _ := parse(line)
		between := i > 0 && shown[i-1] && (i+1 == len(lines) || shown[i+1])
		if !shown[i] || number == 0 && !between {
			continue
		}
		if number > last+1 && (i == 0 || !shown[i-1] || !strings.HasSuffix(b.String(), lines[i-1])) {
			noun := "line"
			if n := number - last - 1; n <= i && !slices.ContainsFunc(lines[i-n:i], func(line string) bool { return !isEvent(line) }) {
				noun = "event"
			}
			b.WriteString(gap(Count(number-last-1, noun) + " left out"))
		}
		b.WriteString(line)
		last = number
	}
	return b.String()
}

func isEvent(line string) bool { return strings.Contains(line, "    event on ") }

// choose returns which of the printed lines to show.
func choose(lines []string, limit int, subject string) []bool {
	names := objectName.FindAllString(subject, -1)
	texts := make([]string, len(lines))
	var faults, order []int
	for i, line := range lines {
		if _, texts[i] = parse(line); strings.HasPrefix(texts[i], faultMark) {
			faults = append(faults, i)
		}
		if i == 0 || !isEvent(line) || !isEvent(lines[i-1]) || i+1 == len(lines) {
			order = append(order, i)
		}
	}
	dullness := make([]int, len(lines))
	for _, i := range order {
		distance := 2 * (len(lines) - 1 - i)
		for _, at := range faults {
			distance = min(distance, max(i-at, 2*(at-i)))
		}
		switch text := texts[i]; {
		case distance == 0:
		case routine.MatchString(text):
			dullness[i] = 8 * (distance + 1)
		case telling.MatchString(text) || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(text, name) }):
			dullness[i] = (distance + 5) / 6
		default:
			dullness[i] = distance
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(dullness[a], dullness[b]) })
	shown := make([]bool, len(lines))
	for rank, i := range order {
		shown[i] = rank < limit || dullness[i] == 0
	}
	return shown
}
