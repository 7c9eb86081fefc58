package soak

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/test/cluster"
)

// Each case runs a real operator that has one flaw, over one Widget.
func TestTheSoakCatchesAFlawedOperator(t *testing.T) {
	t.Parallel()
	server := startServer(t, cluster.Start, variant{})
	outage := func(s *soak) {
		s.await("it is Ready", func() bool { return converged(&s.list()[0]) })
		s.replicas[0].kill(s.t)
		s.replicas = nil
		s.besiege(cause{outage: true})
		s.launch(nil)
		s.liftSieges()
	}
	// The bank's first payment is one that Done cannot find.
	secondCall := func(s *soak) {
		check(s.t, s.others.edit(s.t.Context(), s.names[0], grow))
		s.await("the bank has been called again", func() bool {
			s.answer(s.list())
			return len(s.gateway.bank.ledger()) > 1
		})
	}
	for _, test := range []struct {
		flaw    flaw
		provoke func(*soak)
		want    rule
	}{
		{failsOutsideGuard, outage, failureHidden},
		{swallowsErrors, func(s *soak) { s.patience = time.Second; outage(s) }, failureUnnoticed},
		{repeatsPayments, secondCall, calledTwice},
		{forgetsPayments, secondCall, paidTwice},
	} {
		t.Run(string(test.flaw), func(t *testing.T) {
			s := newSoak(t, server, 1)
			s.flaw = test.flaw
			s.add("flawed")
			s.launch(nil)
			test.provoke(s)
			s.replicas[0].kill(t)
			wantViolation(t, s.inspect(), test.want)

			check(t, s.others.edit(t.Context(), "flawed", func(w *widget) { w.Finalizers = nil }))
			check(t, s.others.DeleteAllOf(t.Context(), &widget{}, client.InNamespace(namespace)))
		})
	}
}
