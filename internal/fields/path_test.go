package fields_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/fields"
)

type verdict struct {
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}

type tagged struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Common struct {
			ObservedGeneration int64 `json:"observedGeneration"`
			Conditions         []struct {
				Type    string  `json:"type"`
				Verdict verdict `json:",embed"` //nolint:staticcheck // the option came with Go 1.27
			} `json:"conditions"`
		} `json:",embed"` //nolint:staticcheck // the option came with Go 1.27
	} `json:"status"`
}

func (o *tagged) DeepCopyObject() runtime.Object {
	out := *o
	out.Status.Common.Conditions = slices.Clone(o.Status.Common.Conditions)
	return &out
}

func TestTheEmbedOptionIsFollowedExactlyWhereJSONFollowsIt(t *testing.T) {
	obj := &tagged{}
	layout := fields.Of(obj)
	data, err := json.Marshal(obj)
	if err != nil {
		t.Fatal(err)
	}
	embedded := !strings.Contains(string(data), "Common")
	if layout.HasObserved() != embedded || layout.HoldsConditions() != embedded {
		t.Fatalf("found observedGeneration: %t, and conditions: %t, in %s", layout.HasObserved(), layout.HoldsConditions(), data)
	}
	if !embedded {
		return
	}
	layout.SetConditions(obj, []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Up"}})
	if got := obj.Status.Common.Conditions[0].Verdict; got != (verdict{"True", "Up"}) {
		t.Errorf("stored %+v", got)
	}
	if status, err := layout.Encode(obj); err != nil || len(status.Extras) > 0 {
		t.Errorf("the embedded keys count as extras: %v, %v", status.Extras, err)
	}
}
