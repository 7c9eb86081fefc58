package value

import (
	"slices"
	"testing"

	"github.com/statusguard/statusguard/internal/property"
)

func TestWhatCountsAsLost(t *testing.T) {
	for why, c := range map[string]struct {
		sent, stored string
		want         []Loss
	}{
		"a pruned key":                 {`{"a":1,"b":2}`, `{"a":1}`, []Loss{{"s.b", Dropped}}},
		"one that Go reads as zero":    {`{"a":"x"}`, `{"a":""}`, []Loss{{"s.a", Dropped}}},
		"a rewritten value":            {`{"a":1}`, `{"a":2}`, []Loss{{"s.a", Replaced}}},
		"a key in every item":          {`{"l":[{"a":1,"b":1},{"a":2,"b":1}]}`, `{"l":[{"a":1},{"a":2}]}`, []Loss{{"s.l[].b", Dropped}}},
		"a dropped item":               {`{"l":[1,2]}`, `{"l":[1]}`, []Loss{{"s.l", Dropped}}},
		"an explicit false":            {`{"m":{"a":false}}`, `{}`, []Loss{{"s.m.a", DroppedZero}}},
		"a quantity given as a number": {`{"a":0.5}`, `{"a":"500m"}`, nil},
		"a default":                    {`{"a":0}`, `{"a":5,"b":1}`, nil},
		"an injected item":             {`{"l":[{"a":1}]}`, `{"l":[{"a":9},{"a":1,"b":1}]}`, nil},
		"a quantity's normal form":     {`{"a":"1000m"}`, `{"a":"1"}`, nil},
		"a time's normal form":         {`{"a":"2026-01-02T05:04:05.5+02:00"}`, `{"a":"2026-01-02T03:04:05Z"}`, nil},
		"what was not changed":         {`{"old":1}`, `{}`, nil},
	} {
		if got := Lost("s", parse(`{"old":1}`), parse(c.sent), parse(c.stored)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", why, got, c.want)
		}
	}
}

func TestNothingIsLostFromWhatIsStoredAsSentAndAllFromWhatIsNot(t *testing.T) {
	property.Check(t, func(t *property.T) {
		sent := objects(2).Draw(t, "sent")
		if losses := Lost("s", Absent{}, sent, sent); losses != nil {
			t.Fatalf("%v of %s", losses, show(sent))
		}
		if losses := Lost("s", Absent{}, sent, Object{}); slices.ContainsFunc(losses, func(l Loss) bool { return l.How == Dropped }) == IsZero(sent) {
			t.Fatalf("%v of %s", losses, show(sent))
		}
	})
}

func TestItemsOfALongListAreFoundWhereverTheyMove(t *testing.T) {
	var sent []any
	for i := range int64(10 * maxCandidates) {
		sent = append(sent, Object{"id": i + 1, "kind": "same"})
	}
	stored := slices.Clone(sent)
	if slices.Reverse(stored); Lost("l", Absent{}, sent, stored) != nil || Lost("l", Absent{}, sent, stored[1:]) == nil {
		t.Error("a list that the server sorts has lost nothing, and one that it shortens has")
	}
}
