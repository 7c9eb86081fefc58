package status

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/statusguard/statusguard/internal/decide"
)

// failure words an error for the public.
func (c *core) failure(ending decide.Ending, reason string, err error) (o outcome) {
	o.Ending, o.Reason = ending, reason
	defer func() {
		if recover() != nil { // the failure must be stored all the same
			o.Message = fmt.Sprintf("the pass failed with a %T, and its Error method or Options.Redact panicked: look for a nil pointer that is returned as an error", err)
		}
	}()
	chosen := findAll[*failureError](err)
	if chosen != nil {
		o.Reason = cmp.Or(chosen[0].reason, reason)
	}
	for _, failure := range chosen {
		if o.Message = failure.message; o.Message != "" {
			return o // and nothing else, since the rest of the text holds its private cause
		}
	}
	public := withoutEchoes(err, err.Error())
	switch {
	case c.redact == nil:
		o.Message = strings.TrimPrefix(public, "terminal error: ")
	case public == err.Error():
		o.Message = withoutEchoes(err, c.redact(err))
	default:
		o.Message = withoutEchoes(err, c.redact(rewordedError{err, public}))
	}
	return o
}

// rewordedError lets Options.Redact match an error without reading an echo.
type rewordedError struct {
	err  error
	text string
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.err }

// The start of an object as JSON, quoted JSON, a Go map or a Go struct.
const objectStart = `"?(?:\[?\{\\*"|(?:\[\])?map\[|\[\]interface \{\}\{|&?[\w.]+\{[A-Z]\w*:)`

var (
	anyObject = regexp.MustCompile(`(` + objectStart + `)`)
	// The server's field errors are known by their text even once flattened.
	refusedObject = regexp.MustCompile(`(?:Invalid|Unsupported|Duplicate) value: (` + objectStart + `)`)
)

// withoutEchoes removes from text the objects that the API server has quoted in
// err. They may hold anything in the spec, or in a Secret that the body wrote.
func withoutEchoes(err error, text string) string {
	for _, answer := range findAll[interface {
		error
		apierrors.APIStatus
	}](err) {
		if message := answer.Status().Message; message != "" {
			text = strings.ReplaceAll(text, message, cutObjects(anyObject, message))
		}
	}
	return cutObjects(refusedObject, text)
}

// cutObjects cuts each object whose start is the pattern's group. An unquoted
// one may have brackets in its strings, so it is cut to the last bracket of all.
func cutObjects(pattern *regexp.Regexp, text string) string {
	var kept strings.Builder
	for match := pattern.FindStringSubmatchIndex(text); match != nil; match = pattern.FindStringSubmatchIndex(text) {
		kept.WriteString(text[:match[2]] + "(object omitted)")
		object := text[match[2]:]
		end := len(object)
		if quoted, err := strconv.QuotedPrefix(object); err == nil {
			end = len(quoted)
		} else if last := strings.LastIndexAny(object, "}]"); last >= match[3]-match[2] {
			end = last + 1
		}
		text = object[end:]
	}
	return kept.String() + text
}
