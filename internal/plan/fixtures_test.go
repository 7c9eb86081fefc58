package plan

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/value"
)

var (
	things      = schema.GroupResource{Resource: "things"}
	errConflict = apierrors.NewConflict(things, "a", errors.New("modified"))
	errGone     = apierrors.NewNotFound(things, "a")
	errLost     = errors.New("the reply was lost")
	errDenied   = apierrors.NewBadRequest("denied")
	// errTest is how the server says that a JSON patch does not apply.
	errTest = apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", "", 0, false)
)

func invalid(path string) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Thing"}, "a", field.ErrorList{field.Invalid(field.NewPath(path), "x", "no")})
}

// version reads a status such as `Ready=True Up=False {"n":1}`.
func version(resourceVersion int, text string) *value.Version {
	status, list := value.Object{}, []any{}
	for word := range strings.FieldsSeq(text) {
		if name, verdict, ok := strings.Cut(word, "="); ok {
			list = append(list, value.Object{"type": name, "status": verdict, "reason": "R", "message": "", "observedGeneration": int64(1), "lastTransitionTime": "2026-01-02T03:04:05Z"})
		} else if err := json.Unmarshal([]byte(word), &status); err != nil {
			panic(err)
		}
	}
	status["conditions"] = list
	u := &unstructured.Unstructured{Object: value.Object{"status": status}}
	u.SetName("a")
	u.SetGeneration(1)
	u.SetResourceVersion(fmt.Sprint(resourceVersion))
	return edge.Version(u)
}

func describe(v *value.Version) string {
	var words []string
	for _, c := range v.Conditions {
		words = append(words, c.Type+"="+string(c.Status))
	}
	if fields := v.Status().Fields; len(fields) > 0 {
		words = append(words, string(encode(fields)))
	}
	return strings.Join(words, " ")
}

// drafter takes the edits as they are, and sets Ready to False for a failure.
type drafter struct{}

func (drafter) Draft(s Situation) Draft {
	state := value.Builder{State: s.Edits.Onto(s.Stored.State)}
	if s.Outcome.Failure() {
		state.Find("Ready").Status = metav1.ConditionFalse
	}
	if s.FieldsOnly {
		state.State = s.Stored.State
	}
	next, err := edge.Build(s.Stored, state.State, s.Edits)
	return Draft{Version: next, Outcome: s.Outcome, Err: err}
}

func (drafter) Rejected(error) decide.Outcome {
	return decide.Outcome{Ending: decide.Failed, Reason: decide.ReasonStatusRejected}
}

func (drafter) Unfinished(error) decide.Outcome { return decide.Outcome{} }

// finishing returns the last write of a function that has taken the status from one text to another.
func finishing(stored, left string, ending decide.Ending) *Finish {
	before, after := version(1, stored), version(1, left)
	edits := value.ConditionEdits(before.State, after.State, nil)
	edits.Fields = edge.Compare(after.Object, before).Fields
	facts := &Facts{Stored: before, Basis: before, Generation: 1, Begun: true, Left: Budget, Now: time.Unix(2e9, 0)}
	rules := decide.NewRules(decide.Rules{Set: conditions.NewSet("Ready", conditions.Positive("Up")), Primary: true})
	situation := Situation{Facts: facts, Edits: edits, Outcome: decide.Outcome{Ending: ending}}
	return &Finish{Write: Write{Situation: situation, Drafter: drafter{}, Owner: &decide.Owner{Rules: rules}}, Wording: drafter{}}
}

// exchange is a request that a plan must make, as "read", "raw read", "patch", or "store" and the
// status that it drafts. Its answer is an error, or a status with its resourceVersion.
type exchange struct {
	request string
	err     error
	version int
	status  string
}

// play answers a plan's requests from a script.
func play(t *testing.T, facts *Facts, first Step, drafted func() *value.Version, script []exchange) {
	t.Helper()
	facts.Run(first, func(request Request) Answer {
		got := map[Verb]string{Read: "read", ReadRaw: "raw read", Patch: "patch"}[request.Verb]
		if request.Verb == PatchStatus {
			if got = "store " + describe(drafted()); request.DryRun {
				got = "try " + describe(drafted())
			}
		}
		if len(script) == 0 || script[0].request != got {
			t.Fatalf("the request is %q, and what is left of the script is %v", got, script)
		}
		next := script[0]
		if script = script[1:]; next.err != nil {
			return Answer{Err: next.err, Requests: 1}
		}
		reply := version(next.version, next.status)
		return Answer{Version: reply, Raw: reply.Status().Whole, Requests: 1}
	})
	if len(script) > 0 {
		t.Errorf("the plan has ended before %v", script)
	}
}

func class(err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsConflict(err):
		return "conflict"
	case answer.IsNotKept(err):
		return "not kept"
	case answer.Unwritable(err):
		return "unwritable"
	case answer.Rejected(err):
		return "rejected"
	}
	return "other"
}
