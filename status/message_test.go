package status

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/statusguard/statusguard/internal/decide"
)

func TestEchoedObjectsAreCutAndTheCauseIsKept(t *testing.T) {
	for sent, want := range map[string]string{
		`patch: Invalid value: "{\"a\":\"s3cret\"}": unknown field "status.c[0].x"`: `patch: Invalid value: (object omitted): unknown field "status.c[0].x"`,
		`patch: Invalid value: "map[a:s3cret]": unknown field "x"`:                  `patch: Invalid value: (object omitted): unknown field "x"`,
		`spec: Invalid value: {"a":"} s3cret"}: is immutable`:                       `spec: Invalid value: (object omitted): is immutable`,
		`spec: Invalid value: [{"a":"s3cret"}]: too many`:                           `spec: Invalid value: (object omitted): too many`,
		`spec: Invalid value: map[string]interface {}{"a":"s3cret"}: no`:            `spec: Invalid value: (object omitted): no`,
		`spec: Invalid value: core.PodSpec{Env:"s3cret"}: no`:                       `spec: Invalid value: (object omitted): no`,
		`denied: {"a":"s3cret and no end`:                                           `denied: (object omitted)`,
		`size: Invalid value: "3": must match '^[a-z]{2}$'`:                         `size: Invalid value: "3": must match '^[a-z]{2}$'`,
		`name: Invalid value: "A": must match '^a{2}$'`:                             `name: Invalid value: "A": must match '^a{2}$'`,
	} {
		err := fmt.Errorf("writing: %w", apierrors.NewBadRequest(sent))
		if got := withoutQuotes(err, err.Error()); got != "writing: "+want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestFunctionsOwnTextStaysAsItIs(t *testing.T) {
	err := errors.New(`the cloud answered {"code":7} for map[zone:a]`)
	if got := withoutQuotes(err, err.Error()); got != err.Error() {
		t.Errorf("got %s", got)
	}
}

func TestExportedNamesAreTheOnesThatAreStored(t *testing.T) {
	exported := [...]string{
		ConditionReconciling, ConditionStalled, ConditionPaused,
		ReasonFailed, ReasonStatusRejected, ReasonProgressing, ReasonDeleting, ReasonPanic, ReasonPaused,
	}
	stored := [...]string{
		decide.ConditionReconciling, decide.ConditionStalled, decide.ConditionPaused,
		decide.ReasonFailed, decide.ReasonStatusRejected, decide.ReasonProgressing, decide.ReasonDeleting, decide.ReasonPanic, decide.ReasonPaused,
	}
	if exported != stored {
		t.Errorf("%v differ from %v", exported, stored)
	}
}
