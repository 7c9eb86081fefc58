// Package admission puts a webhook of the test's own in front of any API server,
// the embedded one included, for one client only.
//
// The server still applies, validates and locks each patch: it is sent as a dry
// run first, and the result is what the webhook sees. If the webhook edits that,
// the edited object is stored in its place.
package admission

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// Request is one write of a custom resource.
type Request struct {
	Method string
	// Status is set for a write of the status subresource.
	Status bool
	DryRun bool
	// Object is what would be stored, or nil for a deletion. The webhook may edit it.
	Object *unstructured.Unstructured
}

// Webhook returns nil to allow a write.
type Webhook func(*Request) *metav1.Status

// Deny words a refusal as the API server does for a real webhook.
func Deny(code int32, reason metav1.StatusReason, message string) *metav1.Status {
	return &metav1.Status{Code: code, Reason: reason, Message: `admission webhook "test.statusguard.dev" denied the request: ` + message}
}

// NotFound is the refusal of a webhook that passes on the error of its own Get.
func NotFound(name string) *metav1.Status {
	status := Deny(http.StatusNotFound, metav1.StatusReasonNotFound, `secrets "`+name+`" not found`)
	status.Details = &metav1.StatusDetails{Kind: "secrets", Name: name}
	return status
}

// Config returns a copy of config whose writes pass through the webhook. Its own
// wrappers see each request once, as the client sent it.
func Config(config *rest.Config, webhook Webhook) *rest.Config {
	config = rest.CopyConfig(config)
	config.WrapTransport = transport.Wrappers(func(next http.RoundTripper) http.RoundTripper { return proxy{next, webhook} }, config.WrapTransport)
	return config
}

// Response returns status as the server would send it.
func Response(status metav1.Status) (*http.Response, error) {
	status.APIVersion, status.Kind, status.Status = "v1", "Status", metav1.StatusFailure
	data, err := json.Marshal(status)
	return &http.Response{StatusCode: int(status.Code), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(data))}, err
}

type proxy struct {
	next    http.RoundTripper
	webhook Webhook
}

func (p proxy) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return p.next.RoundTrip(req)
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	request := &Request{Method: req.Method, Status: strings.HasSuffix(req.URL.Path, "/status"), DryRun: req.URL.Query().Has("dryRun")}
	proposed := body
	if req.Method == http.MethodPatch {
		rehearsal := withBody(req, body)
		query := rehearsal.URL.Query()
		query.Set("dryRun", metav1.DryRunAll)
		rehearsal.URL.RawQuery = query.Encode()
		response, err := p.next.RoundTrip(rehearsal)
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close() //nolint:errcheck // it has been read
		if proposed, err = io.ReadAll(response.Body); err != nil {
			return nil, err
		}
	}
	if req.Method != http.MethodDelete {
		request.Object = &unstructured.Unstructured{}
		if err := request.Object.UnmarshalJSON(proposed); err != nil {
			return nil, err
		}
	}
	unedited := request.Object.DeepCopy()
	if refusal := p.webhook(request); refusal != nil {
		return Response(*refusal)
	}
	if reflect.DeepEqual(unedited, request.Object) {
		return p.next.RoundTrip(withBody(req, body))
	}
	if proposed, err = request.Object.MarshalJSON(); err != nil {
		return nil, err
	}
	edited := withBody(req, proposed)
	if edited.Header.Set("Content-Type", "application/json"); req.Method == http.MethodPatch {
		edited.Method = http.MethodPut
	}
	response, err := p.next.RoundTrip(edited)
	if err != nil || response.StatusCode != http.StatusConflict || req.Method != http.MethodPatch {
		return response, err
	}
	// The object has changed since the dry run. A server starts again then, so
	// that a patch with no lock meets no conflict.
	_ = response.Body.Close()
	return p.RoundTrip(withBody(req, body))
}

func withBody(req *http.Request, body []byte) *http.Request {
	req = req.Clone(req.Context())
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return req
}

// EditCondition calls edit on the condition of the given type, or on all for "*".
// If edit returns false, the condition is removed.
func (r *Request) EditCondition(conditionType string, edit func(condition map[string]any) (keep bool)) {
	status, _ := r.Object.Object["status"].(map[string]any)
	list, _ := status["conditions"].([]any)
	var kept []any
	for _, entry := range list {
		if condition := entry.(map[string]any); conditionType != "*" && condition["type"] != conditionType || edit(condition) {
			kept = append(kept, entry)
		}
	}
	if len(kept) < len(list) {
		status["conditions"] = kept
	}
}
