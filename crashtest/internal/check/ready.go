package check

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/native"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Standing is how an object that the operator reconciles fares in a settled state.
type Standing struct {
	Key store.Key
	// object is nil if it is gone.
	object *store.Object
	// failing names the passes whose last reconcile of it returned an error.
	failing []string
	// exempt is set if its conditions need not say that it works.
	exempt bool
}

// Standings are sorted by key.
type Standings []Standing

// Standings returns one for each object that a pass has reconciled.
func (h *Health) Standings() (all Standings) {
	h.mu.Lock()
	defer h.mu.Unlock()
	byKey := map[store.Key]Standing{}
	for pass, r := range h.requests {
		s, o := byKey[r.object], h.cluster.Get(r.object)
		s.Key, s.object = r.object, o
		s.exempt = o == nil || o.Deleting() || h.foreign[r.object] || native.Is(o.GroupVersionKind()) || paused(o)
		if r.failed {
			s.failing = append(s.failing, pass)
		}
		byKey[r.object] = s
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b Standing) int { return a.Key.Compare(b.Key) })
}

var (
	// pausing matches the name of a condition, a field of the spec, an annotation or a label that may pause an object.
	pausing     = regexp.MustCompile(`(^|[-./_])(pause|suspend)|Pause|Suspend`)
	pauseSwitch = regexp.MustCompile(`(?i)(paused?|suspend(ed)?)$`)
	yes         = regexp.MustCompile(`(?i)^(true|yes|on|enabled)$`)
	no          = regexp.MustCompile(`(?i)^(false|no|off|disabled|never|0)$`)
)

func paused(o *store.Object) bool {
	for _, c := range cluster.Conditions(o) {
		if name, _ := c["type"].(string); c["status"] == True && pausing.MatchString(name) {
			return true
		}
	}
	for _, path := range [][]string{{"spec"}, {"metadata", "annotations"}, {"metadata", "labels"}} {
		section, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
		fields, _ := section.(map[string]any)
		for name, value := range fields {
			text, isText := value.(string)
			// Under a name that ends in the word, any text but a no may be the reason for the pause.
			if pausing.MatchString(name) && (value == true || yes.MatchString(text) || isText && pauseSwitch.MatchString(name) && !no.MatchString(text)) {
				return true
			}
		}
	}
	return false
}

func (s Standing) troubled() bool {
	return len(s.failing) > 0 || len(cluster.Conditions(s.object)) > 0 && trueSummary(s.object) == ""
}

// Troubled reports whether the last pass of some request has failed, or its object says that it is not healthy.
func (all Standings) Troubled() bool { return slices.ContainsFunc(all, Standing.troubled) }

// ChangedSince leaves out those whose object is as it was in an earlier state.
func (all Standings) ChangedSince(earlier Standings) Standings {
	return all.without(func(s Standing) bool {
		return slices.ContainsFunc(earlier, func(old Standing) bool {
			return old.Key == s.Key && old.object == s.object && old.troubled() == s.troubled()
		})
	})
}

// Expected returns those that must become Ready. meant says which objects need not, and mayFail which passes may.
func (all Standings) Expected(meant func(store.Key) bool, mayFail func(pass string) bool) Standings {
	return all.without(func(s Standing) bool {
		return s.exempt || readyOf(cluster.Conditions(s.object)) == "" || meant(s.Key) || slices.ContainsFunc(s.failing, mayFail)
	})
}

// Undecided finds those whose Ready is Unknown or stale.
func (all Standings) Undecided(when string) (findings []*Finding) {
	for _, s := range all {
		if name, state := s.ready(); state == "Unknown" || strings.HasPrefix(state, "stale") {
			findings = append(findings, Findingf(Unready, s.Key.Kind+" "+name+" is "+firstWord(state),
				"%s, the system has settled, and %s of %s is %s", when, name, s.Key, state))
		}
	}
	return findings
}

func (s Standing) ready() (name, state string) {
	name = readyOf(cluster.Conditions(s.object))
	return name, ConditionState(s.object, name)
}

// NeverReady finds those whose Ready is False, and was not True after any change in the log, nor before one.
func (all Standings) NeverReady(log []cluster.Change) (findings []*Finding) {
	for _, s := range all {
		name, state := s.ready()
		wasTrue := func(c cluster.Change) bool {
			return c.Key == s.Key && (ConditionState(c.Before, name) == True || ConditionState(c.After, name) == True)
		}
		if state == "False" && !slices.ContainsFunc(log, wasTrue) {
			findings = append(findings, Findingf(Unready, s.Key.Kind+" "+name+" is never True", "even in the clean run, %s of %s never becomes True", name, s.Key))
		}
	}
	return findings
}

// InTrouble returns those that are failing or not healthy. meant says which objects may be.
func (all Standings) InTrouble(meant func(store.Key) bool) Standings {
	return all.without(func(s Standing) bool { return s.exempt || meant(s.Key) || !s.troubled() })
}

// AlsoTroubledIn returns those that were in trouble in an earlier state.
func (all Standings) AlsoTroubledIn(earlier Standings) Standings {
	return all.without(func(s Standing) bool {
		return !slices.ContainsFunc(earlier, func(old Standing) bool { return old.Key == s.Key && old.troubled() })
	})
}

func (all Standings) without(matches func(Standing) bool) Standings {
	return slices.DeleteFunc(slices.Clone(all), matches)
}

// Recovered finds the objects that are stuck in the clean run, and healthy in one where a step came early. So their
// spec can be reached, and only what went before keeps the clean run from it.
func Recovered(when string, stuck, standings Standings, clean, now *Checkpoint) (findings []*Finding) {
	for _, was := range stuck {
		for _, is := range standings {
			silent := len(cluster.Conditions(was.object)) == 0 && len(cluster.Conditions(is.object)) == 0
			if clean.mask(was.Key.String()) != now.mask(is.Key.String()) || is.object == nil || is.troubled() || trueSummary(is.object) == "" && !silent {
				continue
			}
			f := Findingf(Stuck, is.Key.Kind, "%s, %s is healthy since a step came early, but not in the clean run, where the step waits", when, is.Key)
			findings = append(findings, f.between(clean, now))
		}
	}
	return findings
}
