package model

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/statusguard/statusguard/test/admission"
)

// A habit is one way in which the server treats the operator for a while.
type habit string

const (
	prunesField      habit = "prunes a field"
	prunesResult     habit = "prunes the operation's result"
	prunesGeneration habit = "prunes stamps or the top-level generation"
	addsDefault      habit = "adds a default"
	rewordsMessages  habit = "rewrites messages"
	rewritesInput    habit = "rewrites the input's status"
	keepsFinalizers  habit = "undoes changes to the finalizer"
	keepsAnnotations habit = "undoes changes to the marker"
	refusesGrowth    habit = "refuses a larger status"
	refusesContent   habit = "refuses some text"
	refusesMetadata  habit = "answers 404 to metadata writes"
	faults           habit = "fails requests"
	lags             habit = "serves old copies"
	editsSpec        habit = "has a user who edits the spec"
	otherWriters     habit = "has other writers"
	busyWriter       habit = "has a writer before every request"
)

var habits = []habit{
	prunesField, prunesResult, prunesGeneration, addsDefault, rewordsMessages, rewritesInput, keepsFinalizers, keepsAnnotations,
	refusesGrowth, refusesContent, refusesMetadata, faults, lags, editsSpec, otherWriters, busyWriter,
}

var unsteady = []habit{faults, lags, editsSpec, otherWriters, busyWriter}

func (w *world) does(some ...habit) bool {
	return slices.ContainsFunc(some, func(h habit) bool { return slices.Contains(w.habits, h) })
}

// config is the operator's way to the server.
func (w *world) config() *rest.Config {
	config := admission.Config(server.Config, w.admit)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{w, next} })
	return config
}

// admit is the server's webhook.
func (w *world) admit(r *admission.Request) *metav1.Status {
	old := w.stored()
	if !r.Status {
		if w.does(refusesMetadata) {
			return admission.NotFound(old.GetName())
		}
		if w.does(keepsFinalizers) {
			r.Object.SetFinalizers(old.GetFinalizers())
		}
		if w.does(keepsAnnotations) {
			r.Object.SetAnnotations(old.GetAnnotations())
		}
		return nil
	}
	switch text := fmt.Sprint(r.Object.Object["status"]); {
	case w.does(refusesGrowth) && len(text) > len(fmt.Sprint(old.Object["status"])):
		return &metav1.Status{Code: http.StatusInternalServerError, Message: "etcdserver: request is too large"}
	case w.does(refusesContent) && strings.Count(text, "boom") > strings.Count(fmt.Sprint(old.Object["status"]), "boom"):
		return admission.Deny(http.StatusForbidden, metav1.StatusReasonForbidden, "no such words")
	}
	w.alterStatus(r, old)
	return nil
}

func (w *world) alterStatus(r *admission.Request, old *version) {
	set := func(value string, path ...string) {
		if unstructured.RemoveNestedField(r.Object.Object, path...); value != "" {
			w.must(unstructured.SetNestedField(r.Object.Object, value, path...))
		}
	}
	own := func(edit func(map[string]any)) {
		r.EditCondition("*", func(c map[string]any) bool {
			if !strings.HasPrefix(c["type"].(string), foreign) && c["type"] != verified {
				edit(c)
			}
			return true
		})
	}
	if w.does(prunesField) {
		set("", "status", "phase")
	}
	if w.does(prunesResult) { // an earlier result stays, or the server itself would ask for the work again
		path := []string{"status", string(w.Result), resultKey}
		set("", path...)
		if result, found, _ := unstructured.NestedFieldNoCopy(old.Object, path...); found {
			w.must(unstructured.SetNestedField(r.Object.Object, result, path...))
		}
	}
	if w.does(addsDefault) {
		set("yes", "status", "details", "default")
		set("default", "status", "shared", "default", "name")
	}
	if w.does(prunesGeneration) && w.HookPrunesStamps {
		own(func(c map[string]any) { delete(c, "observedGeneration") })
	} else if w.does(prunesGeneration) {
		set("", "status", "observedGeneration")
	}
	if w.does(rewordsMessages) {
		own(func(c map[string]any) { c["message"] = "reworded" })
	}
	if w.does(rewritesInput) {
		r.EditCondition(input, func(c map[string]any) bool { c["status"] = "False"; return true })
	}
}

// transport lets others act before each of the operator's requests, fails some,
// and checks what each has stored.
type transport struct {
	*world
	next http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.last.requests++
	t.othersAct()
	fault := -1
	if t.does(faults) {
		fault = t.rand.IntN(20)
	}
	refusals := []*metav1.Status{
		admission.NotFound(t.key.Name), {Code: http.StatusConflict, Reason: metav1.StatusReasonConflict},
		{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests}, {Code: http.StatusInternalServerError},
	}
	if 0 <= fault && fault < len(refusals) {
		t.logf("    %s %s: made to answer %d", req.Method, req.URL.RequestURI(), refusals[fault].Code)
		return admission.Response(*refusals[fault])
	}
	response, err := t.next.RoundTrip(req)
	t.must(err)
	t.logf("    %s %s: %d", req.Method, req.URL.RequestURI(), response.StatusCode)
	if req.Method != http.MethodGet {
		t.observe()
	}
	if fault == len(refusals) {
		return nil, errors.Join(errors.New("the reply was lost"), response.Body.Close())
	}
	return response, nil
}
