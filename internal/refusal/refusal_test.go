package refusal

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

func answer(causes ...metav1.StatusCause) metav1.Status {
	return metav1.Status{Details: &metav1.StatusDetails{Causes: causes}}
}

func TestFieldsComeFromCausesOrElseTheText(t *testing.T) {
	for want, given := range map[string]metav1.Status{
		"[ports.1.name phase] []": answer(metav1.StatusCause{Field: "status.ports[1].name"}, metav1.StatusCause{Field: "phase"}),
		"[] [replicas max]":       answer(metav1.StatusCause{Field: "status", Message: "failed rule: self.replicas <= self.max"}),
		"[] [note]":               {Message: "denied the request: status.note is too long."},
		"[] []":                   answer(metav1.StatusCause{Field: "status.conditions[0].reason"}, metav1.StatusCause{Field: "status.conditions"}),
	} {
		if got := fmt.Sprint(Fields(given)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOmitGivesUpOnlyWhatIsNamed(t *testing.T) {
	parse := func(text string) (object value.Object) {
		if err := json.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	for why, c := range map[string]struct{ sent, stored, paths, want string }{
		"a stored value stays":       {`{"id":1,"a":"bad"}`, `{"a":"old"}`, "a", `{"id":1,"a":"old"}`},
		"a removal is undone":        {`{"id":1}`, `{"a":"old"}`, "a", `{"id":1,"a":"old"}`},
		"a key may have dots":        {`{"m":{"a.b":"bad","a":1}}`, `{}`, "m.a.b", `{"m":{"a":1}}`},
		"a missing key costs more":   {`{"id":1,"m":{"a":1}}`, `{}`, "m.required", `{"id":1}`},
		"a new item keeps the rest":  {`{"l":[{"id":1,"a":"bad"}]}`, `{}`, "l.0.a", `{"l":[{"id":1}]}`},
		"an edited item is restored": {`{"l":[{"id":1,"a":"bad"},{"id":2}]}`, `{"l":[{"id":1,"a":"old"}]}`, "l.0.a", `{"l":[{"id":1,"a":"old"},{"id":2}]}`},
		"but not from another":       {`{"l":[{"id":2,"a":"bad"}]}`, `{"l":[{"id":1,"a":"old"}]}`, "l.0.a", `{"l":[{"id":2}]}`},
		"a bad item goes":            {`{"l":["a","bad","b"]}`, `{"l":["a"]}`, "l.1", `{"l":["a","b"]}`},
		"unless one would be lost":   {`{"l":["bad"]}`, `{"l":["a"]}`, "l.0", `{"l":["a"]}`},
		"or leaves its stored form":  {`{"l":[{"id":"b","n":1},{"id":"a","n":2}]}`, `{"l":[{"id":"c"},{"id":"a","n":1}]}`, "l.1.required", `{"l":[{"id":"b","n":1},{"id":"a","n":1}]}`},
		"an unknown name is nothing": {`{"id":1}`, `{}`, "other", `{"id":1}`},
	} {
		if d := cmp.Diff(parse(c.want), Omit(parse(c.sent), parse(c.stored), strings.Fields(c.paths))); d != "" {
			t.Errorf("%s (-want +got):\n%s", why, d)
		}
	}
}

func TestNearestReasonDoesNotMislead(t *testing.T) {
	limits := Limits{Reasons: []string{"CreationFailed", "Deleting", "NotReady", "Custom", "Running"}}
	for sense, want := range map[Sense]string{Healthy: "Running", Unfinished: "NotReady", Failed: "CreationFailed", Deleting: "Deleting", Paused: "NotReady"} {
		if got := limits.Nearest(sense); got != want {
			t.Errorf("for the sense %d, got %s, want %s", sense, got, want)
		}
	}
}

func TestGuessesGiveUpWordingAndThenExtraConditions(t *testing.T) {
	w := Write{
		Sent:  value.State{Conditions: []metav1.Condition{{Type: "Ready", Message: strings.Repeat("x", 300)}, {Type: "Reconciling"}}},
		Extra: func(conditionType string) bool { return conditionType == "Reconciling" },
	}
	var got []Limits
	for limits, narrowed := (Limits{}).Guess(w); narrowed; limits, narrowed = limits.Guess(w) {
		got = append(got, limits)
	}
	if d := cmp.Diff([]Limits{{Message: 256}, {Message: 256, Types: []string{"Reconciling"}}}, got); d != "" {
		t.Error(d)
	}
	w.Answer = answer(metav1.StatusCause{Field: "status.phase"})
	if _, narrowed := (Limits{}).Guess(w); narrowed {
		t.Error("the guard gives up its own for a field that the server names")
	}
}
