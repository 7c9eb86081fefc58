package search

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

func draw(seed uint64, limit, offered int) (chosen []int) {
	s := &sample{limit: limit, random: rand.New(rand.NewPCG(seed, 0))}
	for i := range offered {
		s.offer(fault.Schedule{{At: i}})
	}
	for _, schedule := range s.chosen {
		chosen = append(chosen, schedule[0].At)
	}
	return chosen
}

func TestASampleIsEvenAndSeeded(t *testing.T) {
	if got := draw(0, 5, 3); !slices.Equal(got, []int{0, 1, 2}) {
		t.Errorf("with room for all, it kept %v", got)
	}
	if a, b := draw(7, 5, 100), draw(7, 5, 100); len(a) != 5 || !slices.Equal(a, b) {
		t.Errorf("one seed gave %v and %v", a, b)
	}
	counts := make([]int, 5)
	for seed := range uint64(5000) {
		for _, i := range draw(seed, 2, len(counts)) {
			counts[i]++
		}
	}
	if slices.Min(counts) < 1850 || slices.Max(counts) > 2150 {
		t.Errorf("each should be kept about 2000 times: %v", counts)
	}
}

func TestTheSimplestRunOfEachProblemIsKept(t *testing.T) {
	e := &explorer{Options: Options{Known: []string{"diverged: b (failed writes)"}}, failures: failures{}, commonest: map[string]int{}}
	for _, r := range []struct{ subject, token string }{
		{"a", "order:1:1,order:2:1"}, {"a", "order:2:1"}, {"a", "order:3:1"}, {"c", "fail:1"}, {"b", "order:1:1"}, {"b", "fail:2"},
	} {
		token, _ := fault.ParseToken(r.token)
		e.keep(stageOf(token.Schedule.Classes()), token.Schedule, run.Found{Finding: check.Findingf(check.Diverged, r.subject, "")})
	}
	var got []string
	for _, f := range e.sorted() {
		got = append(got, f.Subject+" "+f.Token.String())
		if f.Known != (f.Subject == "b") {
			t.Errorf("Known of %s is %t", f.ID(), f.Known)
		}
	}
	if want := []string{"c fail:1", "b fail:2", "a order:2:1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
