package soak

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statusguard/statusguard/test/cluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed; each fixes a run's random choices and its sort of Widget")
	seeds     = flag.Uint64("seeds", 2, "how many runs to make, with one seed after another")
	kills     = flag.Int("kills", 12, "the least number of kills in each run")
	objects   = flag.Int("objects", 16, "how many Widgets there are at a time")
	changes   = flag.Int("changes", 3, "how many objects are changed, on average, between one start or kill and the next")
)

// patience bounds each wait for the operator. Only a failing run uses it up.
const patience = 2 * time.Minute

func TestEveryStoredVersionIsTrueThroughKillsAndFaults(t *testing.T) {
	if min(int(*seeds), *kills, *changes) < 1 || *objects < 2*earlySieges {
		t.Fatalf("-seeds, -kills and -changes must be at least 1, and -objects at least %d", 2*earlySieges)
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			soakWith(t, seed)
		})
	}
}

func soakWith(t *testing.T, seed uint64) {
	began := time.Now()
	server := startServer(t, cluster.Start, variantOf(seed))
	s := newSoak(t, server, seed)
	for i := range *objects {
		s.add(fmt.Sprintf("w-%03d", i))
	}
	s.run(*kills)
	found := s.inspect()
	found.inspectGadgets(s.gadgets.history())

	counts := s.tally.snapshot()
	var struck []string
	for _, what := range hostilities() {
		struck = append(struck, fmt.Sprint(what, " ", counts[what]))
	}
	t.Logf("seed %d (%v; kube-apiserver %t): %d kills, %d versions, %d lasting failures, %d at-most-once effects, %d violations, %.0f s; %s",
		seed, server.variant, server.full, s.kills, found.versions, found.lastingFailures, found.payments, len(found.violations),
		time.Since(began).Seconds(), strings.Join(struck, ", "))
	t.Logf("seed %d checked %v", seed, found)

	broken := map[rule]int{}
	for _, v := range found.violations {
		if broken[v.rule]++; broken[v.rule] <= 2 {
			t.Error(v)
		}
	}
	if len(broken) > 0 {
		t.Errorf("violations with -seed %d: %v", seed, broken)
	}
	if missing := s.missing(); len(missing) > 0 {
		t.Errorf("these never happened: %q", missing)
	}
	if min(found.becameReady, found.markers, found.parts, found.audits, found.deleted, found.payments, found.lastingFailures) == 0 ||
		len(found.successes) < len(shapes) {
		t.Error("the run left some checks with nothing to check")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
