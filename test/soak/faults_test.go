package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What can happen to a request. The operator prints one of these for each.
const (
	untouched    = "untouched"
	heldBack     = "held back"
	replyDropped = "reply dropped"
	conflict     = "409"
	throttled    = "429"
	failedBefore = "500, not applied"
	failedAfter  = "500, applied"
)

var requestFaults = []string{heldBack, replyDropped, conflict, throttled, failedBefore, failedAfter}

// Each fault meets one request in this many.
const faultOdds = 30

// faults are all that goes wrong inside the operator's process.
type faults struct {
	calm atomic.Bool

	mutex sync.Mutex
	dice  *rand.Rand
	out   io.Writer
}

func newFaults(seed uint64, out io.Writer) *faults {
	return &faults{dice: rand.New(rand.NewPCG(seed, 0)), out: out}
}

func (f *faults) roll(sides int) int {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.dice.IntN(sides)
}

func (f *faults) calmFor(ctx context.Context) bool { return f.calm.Load() || traceOf(ctx).spared }

func (f *faults) pause() { time.Sleep(time.Duration(f.roll(200)) * time.Millisecond) }

// stumble sometimes fails or panics, as a body may.
func (f *faults) stumble(ctx context.Context) error {
	roll := f.roll(10)
	if f.calmFor(ctx) || roll > 1 {
		return nil
	}
	if traceOf(ctx).faulted = true; roll == 0 {
		panic("an injected panic")
	}
	return fmt.Errorf("injected failure %d", f.roll(1000))
}

func (f *faults) wrap(next http.RoundTripper) http.RoundTripper { return transport{f, next} }

type transport struct {
	*faults
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Discovery, the cache and the health check meet no faults.
	if path := request.URL.Path; !strings.Contains(path, "/namespaces/") && !strings.HasPrefix(path, paymentsPath) {
		response, err := t.next.RoundTrip(request)
		if err == nil && request.URL.Query().Has("watch") {
			response.Body = lagging{response.Body, t.faults}
		}
		return response, err
	}
	fault := untouched
	if roll := t.roll(faultOdds); roll < len(requestFaults) && !t.calmFor(request.Context()) {
		fault = requestFaults[roll]
	}
	if fault == conflict && request.Method == http.MethodGet {
		fault = untouched
	}
	if fault != untouched && fault != heldBack {
		traceOf(request.Context()).faulted = true
	}
	defer func() { _, _ = fmt.Fprintln(t.out, fault) }()

	switch fault {
	case conflict:
		return refusal(request, http.StatusConflict, metav1.StatusReasonConflict), nil
	case throttled:
		return refusal(request, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests), nil
	case failedBefore:
		return refusal(request, http.StatusInternalServerError, metav1.StatusReasonInternalError), nil
	case heldBack:
		t.pause()
	}
	response, err := t.next.RoundTrip(request)
	if err != nil || fault != replyDropped && fault != failedAfter {
		return response, err
	}
	_ = response.Body.Close()
	if fault == replyDropped {
		return nil, errors.New("the reply was dropped")
	}
	return refusal(request, http.StatusInternalServerError, metav1.StatusReasonInternalError), nil
}

// refusal has no Retry-After, or client-go would retry and the library never see it.
func refusal(request *http.Request, code int, reason metav1.StatusReason) *http.Response {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	body := fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":"an injected %[1]d"}`, code, reason)
	return &http.Response{
		StatusCode: code, Request: request, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(body)),
	}
}

// lagging is a watch that stalls now and then, so that the cache falls behind.
type lagging struct {
	io.ReadCloser
	faults *faults
}

func (l lagging) Read(buffer []byte) (int, error) {
	if !l.faults.calm.Load() && l.faults.roll(100) == 0 {
		l.faults.pause()
	}
	return l.ReadCloser.Read(buffer)
}
