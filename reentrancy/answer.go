package reentrancy

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// answerSuffix makes the key of the annotation with which a person settles an
// at-most-once run. It and the answers are part of the stored format.
const answerSuffix = ".outcome"

// verdict is what a person says of a run. It is stored after the run's ID and a
// colon, so that an old command cannot settle a newer run.
type verdict string

const (
	unanswered   verdict = ""
	happened     verdict = "happened"
	didNotHappen verdict = "did-not-happen"
)

func (s *step[T, P]) answerKey() string { return s.options.Key + answerSuffix }

// answerOn returns the answer that obj holds for this run.
func (s *step[T, P]) answerOn(obj client.Object) verdict {
	id, text, _ := strings.Cut(strings.TrimSpace(obj.GetAnnotations()[s.answerKey()]), ":")
	if given := verdict(text); id == s.outcome.Marker.ID && (given == happened || given == didNotHappen) {
		return given
	}
	return unanswered
}

// question tells a person how to give either answer.
func (s *step[T, P]) question() string {
	command := func(given verdict) string {
		return s.annotateCommand(s.answerKey() + "=" + s.outcome.Marker.ID + ":" + string(given) + " --overwrite")
	}
	return "if it happened, run: " + command(happened) + "; if it did not, and a new run may begin, run: " + command(didNotHappen)
}
