package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/property"
	"github.com/statusguard/statusguard/internal/value"
)

const healthy = "Ready=True Up=True"

func TestLastWrite(t *testing.T) {
	for why, c := range map[string]struct {
		left     string
		ending   decide.Ending
		script   []exchange
		err      string
		smallest bool
	}{
		"nothing is sent for no change": {left: healthy},
		"a conflict is merged": {left: healthy + ` {"a":1}`, script: []exchange{
			{request: "store " + healthy + ` {"a":1}`, err: errConflict},
			{request: "read", version: 2, status: healthy + ` Their=True {"b":2}`},
			{request: "store " + healthy + ` Their=True {"a":1,"b":2}`, version: 3, status: healthy + ` Their=True {"a":1,"b":2}`},
		}},
		"another party's input costs no edit": {left: healthy + ` {"a":1}`, script: []exchange{
			{request: "store " + healthy + ` {"a":1}`, err: errConflict},
			{request: "read", version: 2, status: "Ready=True Up=False"},
			{request: `store Ready=True Up=False {"a":1}`, version: 3, status: `Ready=True Up=False {"a":1}`},
		}},
		"another reconcile's write stands": {left: healthy + ` {"a":1}`, err: "conflict", script: []exchange{
			{request: "store " + healthy + ` {"a":1}`, err: errConflict},
			{request: "read", version: 2, status: "Ready=False Up=True"},
		}},
		"their list stands, and the reconcile runs again": {left: healthy + ` {"a":1,"l":[1]}`, err: "conflict", script: []exchange{
			{request: "store " + healthy + ` {"a":1,"l":[1]}`, err: errConflict},
			{request: "read", version: 2, status: healthy + ` {"l":[2]}`},
			{request: "store " + healthy + ` {"a":1,"l":[2]}`, version: 3, status: healthy + ` {"a":1,"l":[2]}`},
		}},
		"a superseded failure shows all the same, without its edits": {left: `Ready=True Up=False {"a":1}`, ending: decide.Failed, err: "conflict", smallest: true, script: []exchange{
			{request: `store Ready=False Up=False {"a":1}`, err: errConflict},
			{request: "read", version: 2, status: "Ready=True Up=Unknown"},
			{request: "store Ready=False Up=Unknown", version: 3, status: "Ready=False Up=Unknown"},
		}},
		"the read after a failed JSON patch serves for the merge": {left: "Ready=True Up=False", script: []exchange{
			{request: "store Ready=True Up=False", err: errTest},
			{request: "raw read", version: 2, status: "Their=True " + healthy},
			{request: "store Their=True Ready=True Up=False", version: 3, status: "Their=True Ready=True Up=False"},
		}},
		"a refusal costs only the field that it names": {left: healthy + ` {"bad":1,"id":7}`, err: "rejected", script: []exchange{
			{request: "store " + healthy + ` {"bad":1,"id":7}`, err: invalid("status.bad")},
			{request: `store Ready=False Up=True {"id":7}`, version: 2, status: `Ready=False Up=True {"id":7}`},
		}},
		"one that names nothing spares the fields if it can": {left: `Ready=True Up=False {"id":7}`, err: "rejected", script: []exchange{
			{request: `store Ready=True Up=False {"id":7}`, err: errDenied},
			{request: `store Ready=False Up=False {"id":7}`, err: errDenied},
			{request: "store " + healthy + ` {"id":7}`, version: 2, status: healthy + ` {"id":7}`},
			{request: `store Ready=False Up=True {"id":7}`, version: 3, status: `Ready=False Up=True {"id":7}`},
		}},
		"the smallest write is left if all is refused": {left: healthy, ending: decide.Failed, err: "rejected", smallest: true, script: []exchange{
			{request: "store Ready=False Up=True", err: errDenied},
			{request: "store Ready=False Up=True", err: errDenied},
		}},
		"a condition that the server alters is a failure": {left: "Ready=True Up=False", err: "not kept", script: []exchange{
			{request: "store Ready=True Up=False", version: 2, status: healthy},
			{request: "store Ready=False Up=True", version: 3, status: "Ready=False Up=True"},
		}},
		"a busy server is spared the smallest write at first": {left: healthy, ending: decide.Failed, err: "other", script: []exchange{
			{request: "store Ready=False Up=True", err: errLost},
		}},
		"an object that is gone is no error": {left: healthy, ending: decide.Failed, script: []exchange{
			{request: "store Ready=False Up=True", err: errGone},
			{request: "read", err: errGone},
		}},
		"a 404 that a read denies is a missing subresource": {left: healthy, ending: decide.Failed, err: "unwritable", script: []exchange{
			{request: "store Ready=False Up=True", err: errGone},
			{request: "read", version: 1, status: healthy},
		}},
	} {
		t.Run(why, func(t *testing.T) {
			f := finishing(healthy, c.left, max(c.ending, decide.Succeeded))
			play(t, f.Facts, f.Start(nil), func() *value.Version { return f.Draft.Version }, c.script)
			if class(f.First) != c.err || f.NeedsSmallest != c.smallest {
				t.Errorf("the error is %v, and NeedsSmallest is %t", f.First, f.NeedsSmallest)
			}
		})
	}
}

func TestWriteAfterALostReply(t *testing.T) {
	const sent = "Ready=True Up=False"
	for why, c := range map[string]struct {
		script []exchange
		err    string
	}{
		"it has landed":       {script: []exchange{{request: "read", version: 2, status: sent}}},
		"it has not":          {script: []exchange{{request: "read", version: 1, status: healthy}, {request: "store " + sent, version: 2, status: sent}}},
		"another's write has": {script: []exchange{{request: "read", version: 2, status: "Ready=True Up=Unknown"}}, err: "conflict"},
	} {
		t.Run(why, func(t *testing.T) {
			w := &finishing(healthy, sent, decide.Working).Write
			drafted := func() *value.Version { return w.Draft.Version }
			play(t, w.Facts, w.Start(), drafted, []exchange{{request: "store " + sent, err: errLost}})
			if play(t, w.Facts, w.Start(), drafted, c.script); class(w.Err) != c.err {
				t.Errorf("the error is %v", w.Err)
			}
		})
	}
}

func TestWhatTheServerHasUndoneIsNotSentInVain(t *testing.T) {
	f := finishing(healthy, healthy+` {"pruned":1}`, decide.Succeeded)
	edits, drafted := f.Edits, func() *value.Version { return f.Draft.Version }
	play(t, f.Facts, f.Write.Start(), drafted, []exchange{{request: "store " + healthy + ` {"pruned":1}`, version: 1, status: healthy}})
	if got := f.Reports[0].Dropped; !slices.Equal(got, []string{"status.pruned"}) {
		t.Errorf("dropped: %v", got)
	}
	f.Edits = edits
	play(t, f.Facts, f.Write.Start(), drafted, nil)

	f.Edits = finishing(healthy, "Ready=True Up=False", decide.Succeeded).Edits
	play(t, f.Facts, f.Write.Start(), drafted, []exchange{{request: "store Ready=True Up=False", version: 1, status: healthy}})
	play(t, f.Facts, f.Write.Start(), drafted, []exchange{{request: "try Ready=True Up=False", version: 1, status: healthy}})
}

func TestNoAnswersMakeTheLastWriteEatIntoTheSmallest(t *testing.T) {
	property.Check(t, func(t *property.T) {
		f, requests := finishing(healthy, `Ready=True Up=False {"a":1,"b":1}`, decide.Failed), 0
		errs := property.SampledFrom([]error{errConflict, errConflict, errTest, errDenied, invalid("status.a"), invalid("status.conditions[1].reason")})
		f.Run(f.Start(nil), func(request Request) Answer {
			if requests++; request.Verb == PatchStatus {
				return Answer{Err: errs.Draw(t, "answer"), Requests: 1}
			}
			return Answer{Version: version(requests, healthy), Raw: value.Object{}, Requests: 1}
		})
		if requests > Budget-AfterFinal || !f.NeedsSmallest {
			t.Fatalf("%d requests, and NeedsSmallest is %t", requests, f.NeedsSmallest)
		}
	})
}

func TestRewordingIsAllowedThreeTimesAndThenOnceAMinute(t *testing.T) {
	var q Quirks
	allowed := 0
	for second := range int64(20*60 + 1) {
		if q.mayReword(time.Unix(second, 0)) {
			allowed++
		}
	}
	if allowed != 3+20 {
		t.Errorf("allowed %d in twenty minutes", allowed)
	}
}
