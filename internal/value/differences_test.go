package value

import (
	"testing"
	"time"

	"github.com/statusguard/statusguard/internal/property"
)

func TestSameWriteIsFutileUntilItIsDueAgain(t *testing.T) {
	property.Check(t, func(t *property.T) {
		base, sent, stored := objects(2).Draw(t, "base"), objects(2).Draw(t, "sent"), objects(2).Draw(t, "stored")
		now, again := time.Now(), Changes(stored, sent)
		if (again == nil) != Equal(stored, sent) {
			t.Fatalf("the changes are %v", again)
		}
		known := Differences{}.After(Changes(base, sent), again, now)
		for _, c := range again {
			other := Change{c.Path, c.From, "another value"}
			if !known.Current(now.Add(OfferInterval-1)).Futile(c) || known.Futile(other) || known.Current(now.Add(OfferInterval)).Futile(c) {
				t.Fatalf("at %v", c.Path)
			}
		}
	})
}

func TestDifferencesFollowTheServer(t *testing.T) {
	now := time.Now()
	set := func(key string, value int64) []Change { return Changes(Object{}, Object{"m": Object{key: value}}) }
	known := Differences{}.After(set("a", 1), set("a", 1), now)
	if known = known.After(set("b", 1), nil, now); !known.DropsBelow("m", "a") || known.Drops("m", "b") || known.Without("m").Drops("m", "a") {
		t.Error("a write of another key must leave what is known of this one")
	}
	for value := range int64(100) {
		known = known.After(set("a", value+1), set("a", value+1), now)
	}
	if len(known["m"+separator+"a"]) != maxPerPath || !known.Futile(set("a", 99)[0]) {
		t.Errorf("%d values are remembered, and they must be the latest", len(known))
	}
	if known = known.After(set("a", 1), nil, now); len(known) != 0 {
		t.Error("a value that is kept must end all doubt about its path")
	}
}
