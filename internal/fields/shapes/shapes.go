// Package shapes gives tests the ways in which operators declare their conditions.
package shapes

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Name is a named string type.
type Name string

// Classic is a condition from before metav1.Condition. It has no stamp.
type Classic struct {
	Type               Name        `json:"type"`
	Status             Name        `json:"status"`
	Severity           string      `json:"severity,omitempty"`
	LastUpdateTime     metav1.Time `json:"lastUpdateTime,omitempty"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty"`
	Reason             string      `json:"reason,omitempty"`
	Message            string      `json:"message,omitempty"`
}

// Boolean cannot be a condition, as it has no way to say Unknown.
type Boolean struct {
	Type   string `json:"type"`
	Status bool   `json:"status"`
}

// Bare has only the keys that every condition needs.
type Bare struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

type (
	defined   metav1.Condition
	classics  []Classic
	embedding struct {
		metav1.Condition `json:",inline"`
		Severity         string `json:"severity,omitempty"`
	}
	embeddingPointer struct {
		*metav1.Condition `json:",inline"`
		Severity          string `json:"severity,omitempty"`
	}
	optional struct {
		Bare
		Severity *string      `json:"severity,omitempty"`
		Reason   *Name        `json:"reason,omitempty"`
		Message  *string      `json:"message"`
		At       *metav1.Time `json:"lastTransitionTime,omitempty"`
		Stamp    *int64       `json:"observedGeneration,omitempty"`
	}
	timed[T any] struct {
		Bare
		At    T     `json:"lastTransitionTime,omitzero"`
		Stamp int32 `json:"observedGeneration,omitempty"`
	}
)

// Shape is one way to declare conditions, with the keys that it can hold.
type Shape struct {
	Name string
	New  func() metav1.Object
	// Words are the reason and the message.
	Stamp, Time, Words, Severity bool
}

func empty[L any]() metav1.Object { return &Kind[L]{} }

// All returns the shapes whose conditions can be written.
func All() []Shape {
	return []Shape{
		{Name: "metav1", New: empty[[]metav1.Condition], Stamp: true, Time: true, Words: true},
		{Name: "pointers to metav1", New: empty[[]*metav1.Condition], Stamp: true, Time: true, Words: true},
		{Name: "defined as metav1", New: empty[[]defined], Stamp: true, Time: true, Words: true},
		{Name: "embeds metav1", New: empty[[]embedding], Stamp: true, Time: true, Words: true, Severity: true},
		{Name: "embeds a pointer", New: empty[[]embeddingPointer], Stamp: true, Time: true, Words: true, Severity: true},
		{Name: "optional keys", New: empty[[]optional], Stamp: true, Time: true, Words: true, Severity: true},
		{Name: "classic", New: empty[[]Classic], Time: true, Words: true, Severity: true},
		{Name: "pointers", New: empty[[]*Classic], Time: true, Words: true, Severity: true},
		{Name: "named list", New: empty[classics], Time: true, Words: true, Severity: true},
		{Name: "bare", New: empty[[]Bare]},
		{Name: "standard time", New: empty[[]timed[time.Time]], Stamp: true, Time: true},
		{Name: "micro time", New: empty[[]timed[*metav1.MicroTime]], Stamp: true, Time: true},
		{Name: "time as text", New: empty[[]timed[string]], Stamp: true, Time: true},
		{Name: "converting accessors", New: func() metav1.Object { return &Converting{} }, Time: true, Words: true, Severity: true},
		{Name: "unstructured", New: func() metav1.Object { return &unstructured.Unstructured{} }, Stamp: true, Time: true, Words: true, Severity: true},
	}
}
