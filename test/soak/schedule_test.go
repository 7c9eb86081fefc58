package soak

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// What a run counts, besides the faults of requests and the habits.
const (
	killedInWork  = "kills with a write in flight or a marker standing"
	killedWriting = "kills with a write in flight"
	killedPaying  = "kills before a payment's reply"
	killedBeside  = "kills beside a second replica"
	killedRolling = "kills during a rollout"
	downgrades    = "CRD downgrades"
	upgrades      = "CRD upgrades"
	answered      = "answers of "
)

// hostilities returns all that must happen in a run.
func hostilities() []string {
	all := []string{
		killedInWork, killedWriting, killedPaying, killedBeside, killedRolling,
		downgrades, upgrades, answered + happened, answered + didNotHappen,
	}
	for _, h := range habits {
		all = append(all, string(h))
	}
	return append(all, requestFaults...)
}

const (
	// The first rounds hurry through the causes, so that a short run has them all.
	earlySieges, earlyRounds = 5, 3
	laterSieges              = 2
	// mostHarassed is how many Widgets have a habit at a time, apart from sieges.
	mostHarassed = 3
	// The CRD is the old one in one round of this many.
	downgradeEvery = 5
)

// soak plays everything outside the operator.
type soak struct {
	t        *testing.T
	server   server
	others   others
	gateway  *gateway
	gadgets  *gadgets
	history  func() []version
	dice     *rand.Rand
	tally    *tally
	ticks    chan struct{}
	flaw     flaw
	patience time.Duration

	names, recent, harassed []string
	replicas                []*replica
	sieges, lifted          []*siege
	// deck has the causes that have not had a siege lately.
	deck             []cause
	oldCRD           bool
	firstDowngrade   int64
	creations, kills int
}

func newSoak(t *testing.T, server server, seed uint64) *soak {
	tally := newTally()
	return &soak{
		t: t, server: server, others: others{server}, gateway: newGateway(t, server, tally), history: record(t, server),
		dice: rand.New(rand.NewPCG(seed, 1)), tally: tally, ticks: make(chan struct{}, 1), patience: patience,
	}
}

// run goes on past the given number of kills, within a limit, until nothing is missing.
func (s *soak) run(kills int) {
	s.gadgets = newGadgets(s.t, s.server)
	s.gateway.gadgets = s.gadgets
	s.start()
	s.await("every gadget has succeeded", func() bool { return s.gadgets.atRest(map[string]string{}) })
	s.await("half of the Widgets have a status", func() bool {
		return 2*len(slices.DeleteFunc(s.list(), func(w widget) bool { return find(&w, provisioned) == nil || w.Status.Count == 0 })) >= len(s.names)
	})
	for round := 0; s.kills < kills || len(s.missing()) > 0 && s.kills < kills+100; round++ {
		s.round(round)
	}
	// The survivor has met faults and sieges too: a restart would hide a pass that was never retried.
	s.settle()
}

// round has four kills. It begins and ends with one replica.
func (s *soak) round(number int) {
	s.kill()
	if s.oldCRD {
		s.besiege(cause{oldCRD: true})
	}
	sieges := laterSieges
	if number < earlyRounds {
		sieges = earlySieges
	}
	for range sieges {
		if len(s.deck) == 0 {
			s.deck = slices.Clone(causes)
			s.dice.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
		}
		if s.besiege(s.deck[0]) {
			s.deck = s.deck[1:]
		}
	}
	// Two replicas work side by side for a while, with no leader election.
	for _, step := range []func(){s.start, s.churn, s.kill, s.start, s.churn, s.start, s.churn, s.kill, s.kill} {
		step()
	}
	// A long pass seldom escapes every fault, and one that meets a fault promises nothing.
	s.startSparing(slices.DeleteFunc(slices.Clone(s.sieges), func(g *siege) bool { return g.due != 0 }))
	s.churn()
	s.liftSieges()
	if s.oldCRD || number%downgradeEvery == 0 {
		s.switchCRD()
		s.churn()
	}
}

func (s *soak) switchCRD() {
	const probe = "probe"
	s.oldCRD = !s.oldCRD
	check(s.t, client.IgnoreAlreadyExists(s.others.create(s.t.Context(), probe)))
	revision := s.server.applyCRD(s.t, s.oldCRD, probe)
	if s.oldCRD {
		s.firstDowngrade = cmp.Or(s.firstDowngrade, revision)
		s.tally.count(downgrades)
	} else {
		s.tally.count(upgrades)
	}
}

// missing returns what has never happened, and the causes that have had no siege.
func (s *soak) missing() []string {
	counts := s.tally.snapshot()
	missing := slices.DeleteFunc(hostilities(), func(what string) bool { return counts[what] > 0 })
	for _, c := range append(slices.Clone(causes), cause{oldCRD: true}) {
		if !slices.ContainsFunc(s.lifted, func(g *siege) bool { return g.cause == c }) {
			missing = append(missing, "a siege by "+c.String())
		}
	}
	return missing
}

func (s *soak) await(what string, done func() bool) {
	s.t.Helper()
	err := wait.PollUntilContextTimeout(s.t.Context(), 10*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		for _, r := range s.replicas {
			r.mustRun(s.t)
		}
		return done(), nil
	})
	if err != nil {
		s.t.Fatalf("waiting until %s: %v", what, err)
	}
}

// launch starts a replica.
func (s *soak) launch(spared []*siege) *replica {
	settings := settings{Seed: s.dice.Uint64(), OwnConditions: s.server.ownConditions, FullServer: s.server.full, Flaw: s.flaw}
	for _, g := range spared {
		settings.Spared = append(settings.Spared, g.name)
	}
	r := startReplica(s.t, s.gateway, settings, s.ticks)
	s.replicas = append(s.replicas, r)
	for _, g := range s.sieges {
		// Beside another replica, a pass may give way to that one's write.
		if g.judged = r; len(s.replicas) > 1 {
			g.judged = nil
		}
	}
	return r
}

func (s *soak) start() { s.startSparing(nil) }

// startSparing returns once a new replica is at work. It injects no faults into
// passes over the Widgets of the given sieges.
func (s *soak) startSparing(sieges []*siege) {
	r, name, polls := s.launch(sieges), s.pick(), 0
	s.await("a new replica sends a request", func() bool {
		if polls++; polls%50 == 0 {
			s.createOr(name, grow) // there may be no work left for it
		}
		return r.requests.Load() > 0
	})
}

func grow(w *widget) { w.Spec.Size++ }

// churn changes objects at the pace of the operator's requests, so that a slow
// machine does not bury it in work that it never finishes.
func (s *soak) churn() {
	for range 1 + s.dice.IntN(*changes*2-1) {
		name := s.pick()
		if s.dice.IntN(3) == 0 {
			s.harass(name)
		}
		s.act(name)
		if s.dice.IntN(3) == 0 {
			s.changeGadget()
		}
		s.letRun(s.dice.IntN(6))
		check(s.t, s.others.audit(s.t.Context(), name)) // while a pass is likely to hold it
		s.letRun(s.dice.IntN(16))
		s.watchSieges()
	}
}

// changeGadget keeps to the Site until a kill has met a rollout, so that a short run has one.
func (s *soak) changeGadget() {
	kind := shapes[s.dice.IntN(len(shapes))]
	if s.tally.snapshot()[killedRolling] == 0 {
		kind = rollingChild
	}
	s.gadgets.change(s.dice, kind)
}

// harass gives a Widget a habit for a while. Unlike one under siege, it can
// be edited and deleted meanwhile.
func (s *soak) harass(name string) {
	if len(s.harassed) == mostHarassed {
		s.spare(s.harassed[0])
		s.harassed = s.harassed[1:]
	}
	s.harassed = append(s.harassed, name)
	// No siege has this habit, so it comes again until it has struck.
	h := refusesEverything
	if s.tally.snapshot()[string(h)] > 0 {
		h = habits[s.dice.IntN(len(habits))]
	}
	s.gateway.set(name, h, false)
}

func (s *soak) spare(name string) {
	if !s.besieged(name) {
		s.gateway.set(name, harmless, false)
	}
}

// letRun returns after that many requests, or when the operator is idle.
func (s *soak) letRun(requests int) {
	for range requests {
		select {
		case <-s.ticks:
		case <-time.After(50 * time.Millisecond):
			return
		}
	}
}

// pick favours objects that the operator is still working on.
func (s *soak) pick() string {
	name := s.names[s.dice.IntN(len(s.names))]
	if len(s.recent) > 0 && s.dice.IntN(2) == 0 {
		name = s.recent[s.dice.IntN(len(s.recent))]
	}
	if s.besieged(name) {
		return s.pick()
	}
	s.recent = append(s.recent[max(len(s.recent)-3, 0):], name)
	return name
}

func (s *soak) add(name string) {
	s.names = append(s.names, name)
	s.create(name)
}

func (s *soak) create(name string) {
	var finalizers []string
	if s.creations++; s.creations%2 == 0 {
		finalizers = []string{foreignFinalizer}
	}
	check(s.t, s.others.create(s.t.Context(), name, finalizers...))
}

func (s *soak) createOr(name string, edit func(*widget)) {
	if _, err := s.others.read(s.t.Context(), name); apierrors.IsNotFound(err) {
		s.create(name)
	}
	check(s.t, s.others.edit(s.t.Context(), name, edit))
}

func (s *soak) act(name string) {
	ctx, roll := s.t.Context(), s.dice.IntN(10)
	w, err := s.others.read(ctx, name)
	switch {
	case apierrors.IsNotFound(err):
		s.create(name) // a namesake of one that a replica may still have in hand
		return
	case err != nil:
	case w.DeletionTimestamp != nil, roll == 0:
		err = s.others.release(ctx, name)
	case roll == 1:
		err = s.others.hold(ctx, name)
	case roll == 2, roll == 3:
		err = s.others.delete(ctx, name)
	case roll == 4:
		err = s.others.edit(ctx, name, func(w *widget) { w.Spec.Broken = !w.Spec.Broken })
	default:
		err = s.others.edit(ctx, name, grow)
	}
	check(s.t, err)
}

// kill gives the replicas new work, and ends one of them: a few requests into it,
// or now and then at the moment when the bank has taken a payment.
func (s *soak) kill() {
	i := s.dice.IntN(len(s.replicas))
	victim, requests := s.replicas[i], 1+s.dice.IntN(12)
	if s.dice.IntN(6) == 0 || s.tally.snapshot()[killedPaying] == 0 {
		victim.doomed.Store(true)
		requests = 80
	}
	s.createOr(s.pick(), func(w *widget) { w.Spec.Size += 2 })
	s.changeGadget()
	for ; requests > 0 && !victim.ended(); requests -= 4 {
		s.letRun(min(requests, 4))
	}
	victim.kill(s.t)
	s.replicas = slices.Delete(s.replicas, i, i+1)
	s.kills++

	list := s.list()
	standing := slices.ContainsFunc(list, func(w widget) bool { return marked(&w) && w.DeletionTimestamp == nil })
	for what, happened := range map[string]bool{
		killedInWork: victim.diedWriting || standing, killedWriting: victim.diedWriting,
		killedPaying: victim.diedPaying, killedBeside: len(s.replicas) > 0, killedRolling: s.gadgets.rolling.Load(),
	} {
		if happened {
			s.tally.count(what)
		}
	}
	s.watchSieges()
	s.answer(list)
}

// answer settles the payments that are Unconfirmed.
func (s *soak) answer(list []widget) {
	for _, w := range list {
		answer, err := s.gateway.bank.answer(s.t.Context(), s.others, &w)
		if check(s.t, err); answer != "" {
			s.tally.count(answered + answer)
		}
	}
}

func (s *soak) list() []widget {
	var list widgetList
	check(s.t, s.others.List(s.t.Context(), &list))
	return list.Items
}

// settle ends all hostility, and stops the last replica once every object is done
// and has stopped changing.
func (s *soak) settle() {
	survivor := s.replicas[0]
	survivor.endFaults(s.t)
	s.gadgets.calm.Store(true)
	if s.oldCRD {
		s.switchCRD()
	}
	for _, w := range s.list() {
		if s.spare(w.Name); w.DeletionTimestamp != nil {
			check(s.t, s.others.release(s.t.Context(), w.Name))
		}
	}
	var before map[string]string
	// Longer than the longest wait between retries.
	err := wait.PollUntilContextTimeout(s.t.Context(), 1500*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		survivor.mustRun(s.t)
		now, list := map[string]string{}, s.list()
		done := s.gadgets.atRest(now)
		s.answer(list)
		for _, w := range list {
			done, now[w.Name] = done && converged(&w) && !marked(&w), w.ResourceVersion
		}
		done, before = done && maps.Equal(before, now), now
		return done, nil
	})
	if err != nil {
		s.t.Errorf("the objects did not come to rest within %v: %v\n%s", patience, err, survivor.stacks())
	} else {
		survivor.kill(s.t)
	}
	s.gadgets.stopRolling()
}

// inspect ends the history, and checks it.
func (s *soak) inspect() *findings {
	return inspect(s.history(), evidence{
		sieges: s.lifted, ledger: s.gateway.bank.ledger(), tampered: s.gateway.tamperedRevisions(), firstDowngrade: s.firstDowngrade,
	})
}
