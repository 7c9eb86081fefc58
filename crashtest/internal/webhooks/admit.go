package webhooks

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Server works out what a request would do. A real one cannot reach into a run, so webhooks are called before a
// request is sent to it, and the same goes for the one in memory.
type Server interface {
	// Get returns the stored object, or nil.
	Get(store.Key) *store.Object
	// Propose returns the whole object that a request asks for, before it is validated.
	Propose(_ store.Request, old *store.Object) (*unstructured.Unstructured, error)
	// DryRun returns the object that would be stored.
	DryRun(store.Request) (*store.Object, error)
}

// Admit changes a write as the defaulting webhooks want, and returns the error of any webhook that refuses it.
func (r *Registry) Admit(ctx context.Context, server Server, request *store.Request) error {
	mutating, validating := r.of(request.GVK)
	if len(mutating)+len(validating) == 0 || request.Subresource != "" || request.Verb == store.Get {
		return nil
	}
	review, err := r.newReview(*request)
	if err != nil {
		return err
	}
	old := server.Get(request.Key())
	switch {
	case request.Verb == store.Create, old == nil && request.PatchType == types.ApplyPatchType:
		review.Operation, old = admissionv1.Create, nil
	case old == nil:
		return nil
	case request.Verb == store.Delete:
		review.Operation, mutating = admissionv1.Delete, nil
		validating = slices.DeleteFunc(validating, func(h hook) bool { return !h.deletes })
	}
	if old != nil {
		if review.OldObject.Raw, err = json.Marshal(old.Object); err != nil {
			return err
		}
	}
	if len(mutating) > 0 {
		proposed, err := server.Propose(*request, old)
		if err == nil {
			err = mutate(ctx, mutating, review, proposed, request)
		}
		if err != nil {
			return err
		}
	}
	return validate(ctx, validating, review, server, *request)
}

func (r *Registry) newReview(request store.Request) (admissionv1.AdmissionRequest, error) {
	mapping, err := r.kinds.Mapper.RESTMapping(request.GVK.GroupKind(), request.GVK.Version)
	if err != nil {
		return admissionv1.AdmissionRequest{}, err
	}
	kind, resource := metav1.GroupVersionKind(request.GVK), metav1.GroupVersionResource(mapping.Resource)
	return admissionv1.AdmissionRequest{
		UID: "crashtest", Operation: admissionv1.Update, Namespace: request.Namespace, Name: request.Name, DryRun: &request.DryRun,
		Kind: kind, RequestKind: &kind, Resource: resource, RequestResource: &resource,
		UserInfo: authenticationv1.UserInfo{Username: request.FieldManager},
	}, nil
}

func mutate(ctx context.Context, hooks []hook, review admissionv1.AdmissionRequest, proposed *unstructured.Unstructured, request *store.Request) error {
	asked, err := json.Marshal(proposed.Object)
	if err != nil {
		return err
	}
	review.Object.Raw = asked
	for _, h := range hooks {
		operations, err := h.call(ctx, review)
		if err != nil {
			return err
		}
		if len(operations) == 0 {
			continue
		}
		patch, err := jsonpatch.DecodePatch(operations)
		if err == nil {
			review.Object.Raw, err = patch.Apply(review.Object.Raw)
		}
		if err != nil {
			return apierrors.NewInternalError(fmt.Errorf("the patch from the webhook at %s does not apply: %w", h.path, err))
		}
	}
	return rewrite(request, review.OldObject.Raw, asked, review.Object.Raw)
}

// rewrite makes a request ask for the object that the webhooks want.
func rewrite(request *store.Request, old, asked, wanted []byte) (err error) {
	switch {
	case bytes.Equal(asked, wanted):
	case request.Verb != store.Patch:
		request.Body = wanted
	case request.PatchType != types.ApplyPatchType:
		request.PatchType = types.MergePatchType
		request.Body, err = jsonpatch.CreateMergePatch(old, wanted)
	default:
		var intent, changes []byte
		if intent, err = yaml.ToJSON(request.Body); err != nil {
			return err
		}
		if changes, err = jsonpatch.CreateMergePatch(asked, wanted); err == nil {
			request.Body, err = jsonpatch.MergePatch(intent, changes)
		}
	}
	return err
}

func validate(ctx context.Context, hooks []hook, review admissionv1.AdmissionRequest, server Server, request store.Request) error {
	if len(hooks) > 0 {
		var err error
		if review.Object.Raw, err = final(server, request); err != nil {
			return err
		}
	}
	for _, h := range hooks {
		if _, err := h.call(ctx, review); err != nil {
			return err
		}
	}
	return nil
}

// final returns the object that is about to be stored, or nothing for a delete. The server's own objections come before
// a webhook's, except that the name is taken.
func final(server Server, request store.Request) ([]byte, error) {
	stored, err := server.DryRun(request)
	switch {
	case apierrors.IsAlreadyExists(err):
		proposed, err := server.Propose(request, nil)
		if err != nil {
			return nil, err
		}
		proposed.SetUID("00000000-0000-0000-0000-000000000000")
		return json.Marshal(proposed.Object)
	case err != nil || request.Verb == store.Delete:
		return nil, err
	}
	return json.Marshal(stored.Object)
}

// call returns the webhook's JSON patch, which may be empty.
func (h hook) call(ctx context.Context, request admissionv1.AdmissionRequest) ([]byte, error) {
	body, err := json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}, Request: &request,
	})
	if err != nil {
		return nil, err
	}
	sent, reply := httptest.NewRequestWithContext(ctx, http.MethodPost, h.path, bytes.NewReader(body)), httptest.NewRecorder()
	sent.Header.Set("Content-Type", "application/json")
	h.handler.ServeHTTP(reply, sent)
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(reply.Body.Bytes(), &review); err != nil || review.Response == nil {
		return nil, apierrors.NewInternalError(fmt.Errorf("the webhook at %s answers with no review: %.200s", h.path, reply.Body))
	}
	if !review.Response.Allowed {
		return nil, webhookerrors.ToStatusErr(h.path, review.Response.Result)
	}
	return review.Response.Patch, nil
}
