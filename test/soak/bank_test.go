package soak

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// payment is one call of the at-most-once effect.
type payment struct {
	ID    string
	Owner types.UID
	Fee   int32
	// Refused is for a call that came after a person had cancelled its ID.
	Refused bool
	// Untraceable is for a payment that only a person can find.
	Untraceable bool
}

// bank takes every payment that it is sent: it has no idempotency key.
type bank struct {
	mutex     sync.Mutex
	payments  []payment
	cancelled []string
}

// One payment in this many is untraceable, beginning with the first.
const untraceableOdds = 8

func (b *bank) pay(w http.ResponseWriter, request *http.Request) {
	p := payment{ID: request.PathValue("id")}
	if err := json.NewDecoder(request.Body).Decode(&p); err != nil {
		w.WriteHeader(http.StatusBadRequest) // the sender died in mid-request
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	p.Refused, p.Untraceable = slices.Contains(b.cancelled, p.ID), len(b.payments)%untraceableOdds == 0
	if b.payments = append(b.payments, p); p.Refused || p.Untraceable {
		w.WriteHeader(http.StatusBadGateway)
	}
}

func (b *bank) lookUp(w http.ResponseWriter, request *http.Request) {
	id := request.PathValue("id")
	if !slices.ContainsFunc(b.ledger(), func(p payment) bool { return p.ID == id && !p.Refused && !p.Untraceable }) {
		w.WriteHeader(http.StatusNotFound)
	}
}

func (b *bank) ledger() []payment {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.payments)
}

// What a person can answer for a run that is Unconfirmed.
const (
	happened     = "happened"
	didNotHappen = "did-not-happen"
)

// investigate returns the true answer. It keeps a "no" true by cancelling the ID,
// since on a slow machine the call may still be on its way.
func (b *bank) investigate(id string) string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if slices.ContainsFunc(b.payments, func(p payment) bool { return p.ID == id && !p.Refused }) {
		return happened
	}
	b.cancelled = append(b.cancelled, id)
	return didNotHappen
}

// answer settles w's payment as a person would, if it is Unconfirmed and has no
// answer yet. It returns what was answered.
func (b *bank) answer(ctx context.Context, o others, w *widget) (string, error) {
	var marker struct{ AtMostOnce struct{ ID string } }
	if c := find(w, paying); c == nil || c.Reason != "Unconfirmed" || w.Annotations[payKey] == "" {
		return "", nil
	}
	if err := json.Unmarshal([]byte(w.Annotations[payKey]), &marker); err != nil || marker.AtMostOnce.ID == "" {
		return "", err // a claim has no ID
	}
	answer := b.investigate(marker.AtMostOnce.ID)
	value := marker.AtMostOnce.ID + ":" + answer
	if w.Annotations[payKey+".outcome"] == value {
		return "", nil
	}
	return answer, o.edit(ctx, w.Name, func(w *widget) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, payKey+".outcome", value) })
}
