package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

func draw(seed uint64, limit, offered int, likeness func(int) fault.Likeness) (chosen []int) {
	s := &sample{limit: limit, seed: seed}
	for i := range offered {
		s.offer(nil, fault.Fault{At: i}, likeness(i))
	}
	for _, schedule := range s.chosen() {
		chosen = append(chosen, schedule[0].At)
	}
	return chosen
}

func unlike(int) fault.Likeness { return fault.Likeness{} }

func TestASampleIsEvenAndSeeded(t *testing.T) {
	if got := draw(0, 5, 3, unlike); !slices.Equal(got, []int{0, 1, 2}) {
		t.Errorf("with room for all, it kept %v", got)
	}
	if a, b := draw(7, 5, 100, unlike), draw(7, 5, 100, unlike); len(a) != 5 || !slices.Equal(a, b) {
		t.Errorf("one seed gave %v and %v", a, b)
	}
	counts := make([]int, 10)
	for seed := range uint64(10000) {
		for _, i := range draw(seed, 2, len(counts), unlike) {
			counts[i]++
		}
	}
	if slices.Min(counts) < 1850 || slices.Max(counts) > 2150 {
		t.Errorf("each should be kept about 2000 times: %v", counts)
	}
}

func TestASampleTakesDistinctStatesFirstWithAnySeed(t *testing.T) {
	likeness := func(i int) (l fault.Likeness) {
		if l[2] = uint64(1 + i/2500); i == 777 {
			l[0] = 1
		}
		return l
	}
	for seed := range uint64(50) {
		if got, want := draw(seed, 5, 10000, likeness), []int{0, 777, 2500, 5000, 7500}; !slices.Equal(got, want) {
			t.Fatalf("the seed %d chose %v, want %v", seed, got, want)
		}
		if got := draw(seed, 1, 10000, likeness); !slices.Equal(got, []int{777}) {
			t.Fatalf("the seed %d chose %v before the first level", seed, got)
		}
	}
}

func TestAnyBeginningOfASpreadCoversTheWhole(t *testing.T) {
	var todo, ran []int
	for i := range 100 {
		todo = append(todo, i)
	}
	for len(todo) > 0 {
		i := spread(len(ran), len(todo))
		ran, todo = append(ran, todo[i]), slices.Delete(todo, i, i+1)
		sorted := append(slices.Sorted(slices.Values(ran)), 100)
		for j := range ran {
			if gap := sorted[j+1] - sorted[j]; gap > 2+200/len(ran) {
				t.Fatalf("after %d runs, %d in a row are left out: %v", len(ran), gap, sorted)
			}
		}
	}
}

// found keeps a run for each word, which is "subject=token" or "subject=token=thing.path".
func found(known []string, words string) []*Failure {
	e := newExplorer(Options{Known: known}, false)
	for word := range strings.FieldsSeq(words) {
		parts := strings.Split(word, "=")
		token, _ := fault.ParseToken(parts[1])
		finding := check.Findingf(check.Diverged, parts[0], "")
		for _, symptom := range parts[2:] {
			thing, path, _ := strings.Cut(symptom, ".")
			finding.Symptoms = append(finding.Symptoms, check.Symptom{Thing: thing, Path: path})
		}
		e.keep(token.Schedule, run.Found{Finding: finding})
	}
	return e.sorted()
}

func tokens(failures []*Failure) (text []string) {
	for _, f := range failures {
		text = append(text, f.Token.String())
	}
	return text
}

func TestTheRunThatIsShownHasTheCauseThatTheIDNames(t *testing.T) {
	var got []string
	for _, f := range found([]string{"diverged: b (failed writes)"},
		"a=order:1:1,order:2:1 a=order:2:1 a=order:3:1 a=behind:1 c=early-step:1 c=crash-after:9 b=order:1:1 b=fail:2") {
		got = append(got, fmt.Sprint(f.FullID(), " ", f.Token, " ", f.Known))
	}
	want := []string{"diverged: c (crashes) crash-after:9 false", "diverged: b (failed writes) fail:2 true", "diverged: a (orders) order:2:1 false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAllElseThatAnIDAcceptsIsListed(t *testing.T) {
	rarer, wider := found(nil, "a=fail:1=x a=crash-after:1=x a=crash-after:2=x a=crash-after:3=x=y a=fail:3=y a=outage:1=z a=behind:1=x")[0].Others()
	if got, want := fmt.Sprint(tokens(rarer), tokens(wider)), "[fail:1] [crash-after:3 outage:1]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhichFailuresHaveOneCause(t *testing.T) {
	for name, c := range map[string]struct {
		known       []string
		words, want string
	}{
		"one write":               {nil, "a=crash-after:1 b=fail:1 c=fail:2", "[[crash-after:1 fail:1] [fail:2]]"},
		"one symptom":             {nil, "a=crash-after:1=x b=early-step:4=y=x", "[[crash-after:1 early-step:4]]"},
		"an object and its field": {nil, "a=crash-after:1=x b=fail:2=x.spec", "[[crash-after:1 fail:2]]"},
		"two fields":              {nil, "a=crash-after:1=x.data b=fail:2=x.spec", "[[crash-after:1] [fail:2]]"},
		"one status":              {nil, "a=crash-after:1=x.status b=fail:2=x.status", "[[crash-after:1] [fail:2]]"},
		"another place":           {nil, "a=crash-after:1 b=early-step:1", "[[crash-after:1] [early-step:1]]"},
		"the clean run":           {nil, "a=clean b=clean", "[[clean] [clean]]"},
		"one that's known":        {[]string{"diverged: a (crashes)"}, "a=crash-after:1 b=fail:1", "[[crash-after:1] [fail:1]]"},
	} {
		var got [][]string
		for _, group := range Group(found(c.known, c.words)) {
			got = append(got, tokens(group))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
