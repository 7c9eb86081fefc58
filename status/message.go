package status

import (
	"cmp"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/mask"
)

// failure words an error for the public.
func (c *core) failure(ending decide.Ending, reason string, err error) (o outcome) {
	o.Ending, o.Reason = ending, reason
	defer func() {
		if recover() != nil { // the failure must be stored all the same
			o.Message = fmt.Sprintf("the reconcile failed with a %T, and its Error method or Options.Redact panicked", err)
		}
	}()
	chosen := findAll[*failureError](err)
	if chosen != nil {
		o.Reason = cmp.Or(chosen[0].reason, reason)
	}
	for _, failure := range chosen {
		if failure.message != "" {
			o.Message = failure.public()
			return o
		}
	}
	public := withoutQuotes(err, err.Error())
	switch {
	case c.redact == nil:
		o.Message = strings.TrimPrefix(public, "terminal error: ")
	case public == err.Error():
		o.Message = withoutQuotes(err, c.redact(err))
	default:
		o.Message = withoutQuotes(err, c.redact(rewordedError{err, public}))
	}
	o.Message = mask.Error(o.Message)
	return o
}

func (e *failureError) public() string {
	if e.cause != nil && strings.Contains(e.message, e.cause.Error()) {
		return mask.Error(withoutQuotes(e.cause, e.message))
	}
	return mask.Message(e.message)
}

// rewordedError lets Options.Redact match an error without reading what was cut.
type rewordedError struct {
	err  error
	text string
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.err }

// withoutQuotes removes from text the private causes, and the objects that the API
// server has quoted in err.
func withoutQuotes(err error, text string) string {
	for _, answer := range findAll[interface {
		error
		apierrors.APIStatus
	}](err) {
		if message := answer.Status().Message; message != "" {
			text = strings.ReplaceAll(text, message, mask.Objects(message))
		}
	}
	return mask.Quotes(text)
}
