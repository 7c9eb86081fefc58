package plan

import (
	"testing"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/value"
)

func TestSmallestWrite(t *testing.T) {
	const failed, derived = "Ready=False Up=True", `Ready=False Up=True {"l":[0]}`
	choice := func(status string) Choice {
		target := version(0, status)
		return Choice{Condition: target.Conditions[0], Derived: status == derived, Apply: func(stored *value.Version) *value.Version {
			edits := value.Edits{Set: value.State{Conditions: target.Conditions[:1]}}
			if status == derived {
				edits.Fields = edge.Compare(target.Object, stored).Fields
			}
			next, _ := edge.Build(stored, edits.Onto(stored.State), edits)
			return next
		}}
	}
	for why, c := range map[string]struct {
		script []exchange
		err    string
	}{
		"the first choice is taken": {script: []exchange{{request: "store " + derived, version: 2, status: derived}}},
		"a refusal leads to the next": {script: []exchange{
			{request: "store " + derived, err: errDenied}, {request: "store " + failed, version: 2, status: failed},
		}},
		"an entry that has moved is followed": {script: []exchange{
			{request: "store " + derived, err: errTest}, {request: "raw read", version: 2, status: "Up=True Ready=True"},
			{request: `store Up=True Ready=False {"l":[0]}`, version: 3, status: failed},
		}},
		"one that has changed is left alone": {script: []exchange{
			{request: "store " + derived, err: errTest}, {request: "raw read", version: 2, status: "Ready=Unknown Up=True"},
		}},
		"a list that another writer keeps changing is given up": {script: []exchange{
			{request: "store " + derived, err: errTest}, {request: "raw read", version: 2, status: healthy + ` {"l":[1]}`},
			{request: "store " + derived, err: errTest}, {request: "raw read", version: 3, status: healthy + ` {"l":[1,2]}`},
			{request: "store " + failed + ` {"l":[1,2]}`, version: 4, status: failed},
		}},
		"a reply that lacks the failure is an error": {err: "not kept", script: []exchange{{request: "store " + derived, version: 2, status: healthy}}},
	} {
		t.Run(why, func(t *testing.T) {
			s := &Smallest{Facts: finishing(healthy, healthy, decide.Failed).Facts, Choices: []Choice{choice(derived), choice(failed)}}
			s.Left = AfterFinal
			if play(t, s.Facts, s.Start(), func() *value.Version { return s.Choices[0].Apply(s.Stored) }, c.script); class(s.Err) != c.err {
				t.Errorf("the error is %v", s.Err)
			}
		})
	}
}
