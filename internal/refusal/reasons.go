package refusal

import "regexp"

// Sense is what a reason tells a reader.
type Sense int

// The values of [Sense].
const (
	neutral Sense = iota
	Healthy
	Unfinished
	Failed
	Deleting
	Paused
)

// The first match counts, so that "NotReady" and "CreationFailed" are not healthy.
var senses = []struct {
	Sense
	words *regexp.Regexp
}{
	{Failed, regexp.MustCompile(`(?i)fail|error|broken|invalid|degraded|stalled|crash|lost|time.?out|exceeded|rejected|refused|denied`)},
	{Deleting, regexp.MustCompile(`(?i)delet|terminat`)},
	{Paused, regexp.MustCompile(`(?i)pause|suspend`)},
	{Healthy, regexp.MustCompile(`(?i)^(running|serving)$`)},
	{Unfinished, regexp.MustCompile(`Not?[A-Z]|Un[a-z]|(?i:pending|progress|wait|ing$)`)},
	{Healthy, regexp.MustCompile(`(?i)ready|available|succe|done|complete|reconciled|synced|healthy|expected|created|provisioned|satisfied|ok$`)},
}

func senseOf(reason string) Sense {
	for _, known := range senses {
		if known.words.MatchString(reason) {
			return known.Sense
		}
	}
	return neutral
}

// Nearest returns the allowed reason that would mislead least in place of one with the
// given sense. It can only go by English words, but the status and the message stay true.
// There must be one to choose from.
func (l Limits) Nearest(want Sense) string {
	order := []Sense{want, Unfinished, neutral, Failed}
	if want == Healthy {
		order = []Sense{Healthy, neutral, Unfinished}
	}
	for _, sense := range order {
		for _, reason := range l.Reasons {
			if senseOf(reason) == sense {
				return reason
			}
		}
	}
	return l.Reasons[0]
}
