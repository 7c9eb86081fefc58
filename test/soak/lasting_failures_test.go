package soak

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// A cause is a reason why no pass over a Widget can succeed.
type cause struct {
	habit habit
	// outage fails the body, with no event and no new generation. Without it, the
	// Widget is given work that the habit keeps from being finished.
	outage bool
	// oldCRD is for work whose result the old CRD cannot hold.
	oldCRD bool
}

// causes has no refusesEverything, under which nothing can show.
var causes = []cause{
	{outage: true}, {habit: rewritesMessages, outage: true}, {habit: refusesStatus, outage: true},
	{habit: status404, outage: true}, {habit: busyWriter, outage: true},
	{habit: stripsFinalizer}, {habit: stripsMarker}, {habit: stripsResult}, {habit: stripsInput}, {habit: restoresMetadata},
	{habit: rewritesInput}, {habit: refusesStatus}, {habit: metadata404}, {habit: busyWriter},
}

func (c cause) String() string {
	switch {
	case c.oldCRD:
		return "the old CRD"
	case c.outage && c.habit != harmless:
		return "an outage, " + string(c.habit)
	case c.outage:
		return "an outage"
	}
	return string(c.habit)
}

// unfinishedAllowance is how many unfinished passes of one process make a failure.
const unfinishedAllowance = 10

// A siege is a lasting failure of one Widget. It begins while no replica runs, so
// every pass from then on meets its cause, and it lasts through several kills.
type siege struct {
	cause
	name       string
	uid        types.UID
	generation int64
	// These are revisions. The failure must show from due, and due is zero for as
	// long as the operator has not used up its allowance.
	from, due, until int64
	// judged is the replica whose passes count, if any.
	judged *replica
}

// besiege begins a siege of a Widget, or returns false if none is fit for it.
func (s *soak) besiege(c cause) bool {
	ctx := s.t.Context()
	w := s.target(c)
	if w == nil {
		return false
	}
	if !c.outage {
		check(s.t, s.others.edit(ctx, w.Name, grow))
	}
	s.gateway.set(w.Name, c.habit, c.outage)
	w, err := s.others.read(ctx, w.Name)
	check(s.t, err)
	s.sieges = append(s.sieges, &siege{cause: c, name: w.Name, uid: w.UID, generation: w.Generation, from: revisionOf(w)})
	return true
}

// target prefers a Widget that is Ready, which has the most to lose.
func (s *soak) target(c cause) *widget {
	if c.habit == stripsFinalizer { // which strikes only a new Widget
		name := fmt.Sprint("new-", len(s.lifted)+len(s.sieges))
		check(s.t, s.others.create(s.t.Context(), name))
		return &widget{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	// The smallest write adds no condition, so one must be stored.
	fit := slices.DeleteFunc(s.list(), func(w widget) bool {
		return w.DeletionTimestamp != nil || find(&w, ready) == nil || find(&w, ready).LastTransitionTime.Equal(&placeholderTime) || s.besieged(w.Name)
	})
	if len(fit) == 0 {
		return nil
	}
	s.dice.Shuffle(len(fit), func(i, j int) { fit[i], fit[j] = fit[j], fit[i] })
	return &fit[max(slices.IndexFunc(fit, func(w widget) bool { return isTrue(&w, ready) }), 0)]
}

func (s *soak) besieged(name string) bool {
	return slices.ContainsFunc(s.sieges, func(g *siege) bool { return g.name == name })
}

func (g *siege) allowanceUsed() bool {
	if g.judged == nil {
		return false
	}
	passes := g.judged.passes.snapshot()
	count := func(generation int64, ending string) int {
		return passes[fmt.Sprintf(passFormat, g.name, generation, ending)]
	}
	return count(g.generation, failedPass) > 0 || count(g.generation, unfinishedPass)+count(0, unfinishedPass) >= unfinishedAllowance
}

// watchSieges notes each failure that is due to show, and reports whether all are.
func (s *soak) watchSieges() (all bool) {
	all = true
	for _, g := range s.sieges {
		if g.due == 0 && g.allowanceUsed() {
			g.due = s.revision(g.name)
		}
		all = all && g.due != 0
	}
	return all
}

// liftSieges ends the sieges, once the operator has had its time for each.
func (s *soak) liftSieges() {
	// If this runs out, the watcher reports the siege that never came due.
	_ = wait.PollUntilContextTimeout(s.t.Context(), 10*time.Millisecond, s.patience, true, func(context.Context) (bool, error) {
		s.replicas[0].mustRun(s.t)
		return s.watchSieges(), nil
	})
	for _, g := range s.sieges {
		g.until = s.revision(g.name)
		s.gateway.set(g.name, harmless, false)
		if g.habit == stripsFinalizer {
			check(s.t, s.others.delete(s.t.Context(), g.name))
		}
	}
	s.lifted, s.sieges = append(s.lifted, s.sieges...), nil
}

func (s *soak) revision(name string) int64 {
	w, err := s.others.read(s.t.Context(), name)
	check(s.t, err)
	return revisionOf(w)
}
