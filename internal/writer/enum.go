package writer

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/fields"
)

// This file is about a schema in which a condition's type is an enum, which was
// written before the guard's own conditions came.

const refusedTopic = "refused type "

// Refuses returns those of the condition types that the schema has lately refused.
func (s *Session) Refuses(conditionTypes ...string) (refused []string) {
	for _, conditionType := range conditionTypes {
		if s.Noted(refusedTopic+conditionType, "") {
			refused = append(refused, conditionType)
		}
	}
	return refused
}

// learnRefusedTypes reports whether err names a type that was not known to be refused.
func (s *Session) learnRefusedTypes(ctx context.Context, author Author, sent metav1.Object, err error) (learned bool) {
	causes := causesOf(err)
	if causes == nil {
		return false
	}
	list := s.layout.State(sent).Conditions
	for _, cause := range causes {
		match := conditionField.FindStringSubmatch(cause.Field)
		if match == nil || match[2] != "type" || cause.Type != metav1.CauseTypeFieldValueNotSupported {
			continue
		}
		if index, _ := strconv.Atoi(match[1]); index < len(list) && author.Computes(list[index].Type) && s.Refuses(list[index].Type) == nil {
			s.Note(refusedTopic+list[index].Type, "")
			learned = true
			log.FromContext(ctx).Info("The CRD does not allow a condition that the guard keeps; add it to the enum, or set Options.DisableKstatus (or Options.Retired, for Paused)",
				"condition", list[index].Type, "kind", fields.Kind(s.obj))
		}
	}
	return learned
}
