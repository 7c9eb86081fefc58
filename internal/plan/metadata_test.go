package plan

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/value"
)

func TestWriteOfMetadata(t *testing.T) {
	var lostRaces []exchange
	for i := range Attempts {
		lostRaces = append(lostRaces, exchange{request: "patch", err: errConflict}, exchange{request: "read", version: i + 2})
	}
	for why, c := range map[string]struct {
		script   []exchange
		err      string
		standing Standing
	}{
		"a conflict is tried again on a live copy": {script: append(slices.Clone(lostRaces[:2]), exchange{request: "patch", version: 3})},
		"but not for ever":                         {script: lostRaces, err: "conflict"},
		"the same request is not sent twice":       {script: []exchange{{request: "patch", err: errDenied}, {request: "read", version: 1}}, err: "rejected"},
		"a lost reply is found by the read":        {script: []exchange{{request: "patch", err: errLost}, {request: "read", version: 2, status: "Done=True"}}},
		"a webhook's 404 is no absence":            {script: []exchange{{request: "patch", err: errGone}, {request: "read", version: 1}}, err: "other"},
		"only a read shows one":                    {script: []exchange{{request: "patch", err: errGone}, {request: "read", err: errGone}}, err: "other", standing: Deleted},
	} {
		t.Run(why, func(t *testing.T) {
			m := &Metadata{Facts: finishing(healthy, healthy, decide.Succeeded).Facts}
			m.Editor = func(metav1.Object, error) (*Edit, error) {
				if m.Stored.IsTrue("Done") {
					return nil, nil
				}
				return &Edit{Operations: []value.Operation{value.Add("/metadata/labels", nil)}, Check: func(metav1.Object) error { return nil }}, nil
			}
			if play(t, m.Facts, m.Start(m.Stored.Object), nil, c.script); class(m.Err) != c.err || m.Standing != c.standing {
				t.Errorf("the error is %v, and the standing %d", m.Err, m.Standing)
			}
		})
	}
}
