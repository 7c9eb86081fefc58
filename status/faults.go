package status

import (
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
)

// faultIn names the option whose function has failed. It returns nil for no error.
func faultIn(option string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*caught.PanicError)):
		return fmt.Errorf("in %s: %w", option, err)
	}
	return fmt.Errorf("%s %w", option, err)
}

func (r *reconciliation) noteFault(fault error) {
	if fault == nil || r.fault != nil {
		return
	}
	r.fault = fault
	if cause := new(caught.PanicError); errors.As(fault, &cause) {
		log.FromContext(r.ctx).Error(fault, "A function in the guard's options panicked", "stack", cause.Stack)
	}
}

func (c *core) faultOutcome(fault error) decide.Outcome {
	if errors.As(fault, new(*caught.PanicError)) {
		return c.panicked(fault).Outcome
	}
	return c.failure(decide.Failed, ReasonFailed, fault).Outcome
}

// stillOurs asks Options.Filter about a newer copy. With no answer, the last stands.
func (r *reconciliation) stillOurs(newer client.Object) bool {
	ours := true
	r.noteFault(faultIn("Options.Filter", caught.Panic(func() { ours = r.filter(newer) })))
	return ours
}
