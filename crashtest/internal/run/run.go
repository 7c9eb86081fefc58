package run

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/bubble"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
	"github.com/statusguard/statusguard/crashtest/internal/webhooks"
	"github.com/statusguard/statusguard/internal/ids"
)

// Options describe one run.
type Options struct {
	// Host may be nil.
	Host  *testing.T
	Start time.Time
	Token fault.Token
	// Baseline is nil for the first clean run.
	Baseline *Baseline
}

// run is one execution of a plan. One goroutine, the driver, plays it.
type run struct {
	*Plan
	Options
	timeline *timeline.Timeline
	trace    *fault.Trace
	cluster  *cluster.Cluster
	ledger   *check.Ledger
	health   *check.Health
	rollouts *check.Rollouts
	verdict  *verdict
	script   *script
	long     *longFault
	loops    *loops
	// truth reads the cluster as it is, and takes no turn.
	truth client.Reader

	// These are set before any other goroutine starts.
	ctx            context.Context // Every process of the run lives within it.
	bubble         *bubble.Bubble
	scheduler      *scheduler.Scheduler
	user, standIns *process
	collector      *scheduler.Queue

	// operator is replaced at each restart.
	operator atomic.Pointer[process]
	// writing orders the scenario's invariants, which any goroutine may come to call, and guards overtaken.
	writing     sync.Mutex
	overtaken   map[*scheduler.Task][]schema.GroupKind
	events      atomic.Int64
	stalePasses atomic.Int64
	// hurry is set by a step that comes early.
	hurry atomic.Pointer[hurry]
	// webhooks are those of the latest Setup that has returned, and admitting is the task whose request is with them.
	webhooks  atomic.Pointer[webhooks.Registry]
	admitting atomic.Pointer[scheduler.Task]
	over      atomic.Bool

	// Only the driver uses the rest.
	exits int
	// unstored says why the scenario's objects could not be stored, and admitted is Result.Admitted.
	unstored error
	admitted []*unstructured.Unstructured
	// expected holds how the objects that have to become Ready fared whenever the clean run had settled.
	expected check.Standings
	// left is what the run leaves if it is the clean one, and finished says that it has reached its end.
	left     *Baseline
	finished bool
}

// outsidePatience is how long a run waits for something outside it. It is no wait for work, so there
// is no need to sit out Limits.Timeout.
const outsidePatience = 2 * time.Second

// Run plays the plan on an empty server. An error means that the scenario cannot be run.
func (p *Plan) Run(ctx context.Context, o Options) (*Result, error) {
	r := newRun(p, o)
	// A context from outside must not be waited on in the bubble, so only its values go in.
	ctx = context.WithoutCancel(ctx)
	if _, err := logr.FromContext(ctx); err != nil {
		ctx = logr.NewContext(ctx, logr.Discard())
	}
	// Operation IDs repeat from run to run, which keeps the order of children that are named after them.
	ctx = new(ids.Sequence).In(ctx)
	options := bubble.Options{Host: o.Host, Start: o.Start, Timeout: p.Timeout, OutsideTimeout: outsidePatience}
	var stuck *bubble.Stuck
	switch err := bubble.Run(options, func(b *bubble.Bubble) { r.drive(ctx, b) }); {
	case errors.As(err, &stuck):
		r.verdict.fail(check.Findingf(check.Hung, stuck.Subject(), "%v", stuck))
	case err != nil:
		return nil, err
	default:
		r.over.Store(true)
	}
	result, err := r.verdict.result()
	result.Trace, result.Stuck, result.StalePasses = r.trace, stuck, int(r.stalePasses.Load())
	if stuck != nil {
		return result, err
	}
	if result.Finished, result.Admitted = r.finished, r.admitted; r.finished && o.Baseline == nil {
		result.Baseline = r.baseline(result.Findings)
	}
	return result, cmp.Or(r.unstored, err)
}

func newRun(p *Plan, o Options) *run {
	r := &run{
		Plan: p, Options: o, timeline: timeline.New(o.Start), trace: fault.NewTrace(o.Token.Schedule),
		cluster: cluster.New(p.Kinds, p.Server), script: newScript(p.Steps), long: &longFault{}, loops: newLoops(),
		overtaken: map[*scheduler.Task][]schema.GroupKind{},
		left:      &Baseline{rests: make([]rest, len(p.Steps)+1), steps: p.Steps},
	}
	r.ledger, r.health = check.NewLedger(r.cluster, p.Repeatable), check.NewHealth(r.cluster, p.Failing)
	r.rollouts = check.NewRollouts(r.cluster, p.RolledOut)
	r.verdict = &verdict{timeline: r.timeline, faulted: len(o.Token.Schedule) > 0, notes: map[string]bool{}}
	if o.Baseline != nil {
		baseline := *o.Baseline
		r.Baseline, r.verdict.accepted = &baseline, baseline.findings
	}
	r.truth = apiclient.NewReader(p.Kinds, truth{r})
	return r
}

// drive plays the run, and catches whatever the scenario's own functions do to its goroutine.
func (r *run) drive(ctx context.Context, b *bubble.Bubble) {
	ctx, cancel := context.WithCancel(ctx)
	r.ctx, r.bubble, r.scheduler = ctx, b, scheduler.New(b)
	defer r.register()()
	defer r.tearDown(cancel)
	outcome := scheduler.Outcome{Exited: true}
	defer func() {
		if value := recover(); value != nil {
			outcome = scheduler.Outcome{Panic: value, Stack: debug.Stack()}
		}
		r.mustReturn("a function of the scenario", outcome)
	}()
	r.play()
	outcome, r.finished = scheduler.Outcome{}, r.verdict.close()
}

func (r *run) play() {
	if r.Reset != nil {
		r.Reset()
	}
	r.bubble.AtServer(func() { _, r.unstored = r.cluster.Load(r.Objects, nil) })
	// An object that is refused may only lack what a webhook fills in.
	if r.unstored != nil && (r.Admitted || !apierrors.IsInvalid(r.unstored)) {
		return
	}
	if r.Baseline == nil {
		r.left.initial = r.checkpoint()
	}
	r.user, r.standIns = r.newProcess("the user", false), r.newProcess("a stand-in", false)
	r.collector = r.newCollector()
	r.operator.Store(r.newProcess("the operator", true))
	r.operator.Load().start()
	if r.unstored != nil {
		return
	}
	r.standIns.start()
	r.script.arm()
	r.moment(nil)

	for {
		r.settle()
		next := r.script.upcoming()
		if !r.timed(next) {
			r.checkSettled(next)
		}
		if next == len(r.Steps) {
			break
		}
		r.takeStep()
	}
	r.checkErrors()
	r.checkExpectation()
	if r.Baseline == nil {
		r.verdict.report(r.expected.NeverReady(r.cluster.Log())...)
		r.noteIdleControllers()
	}
}

// tearDown lets the goroutines of the run unwind, so that they free their memory and any lock from outside it.
func (r *run) tearDown(cancel context.CancelFunc) {
	r.verdict.close()
	if operator := r.operator.Load(); operator != nil {
		operator.Kill()
	}
	cancel()
	deadline := time.Now().Add(callTimeout)
	for r.scheduler.Wait(); r.scheduler.Unfinished() > 0 && time.Now().Before(deadline); {
		r.scheduler.Sleep(deadline)
	}
	time.Sleep(linger)
}

func (r *run) baseline(findings []Found) *Baseline {
	b := r.left
	b.acts, b.findings, b.fields = r.script.done(), map[string]bool{}, map[string]bool{}
	_, _, idle := r.trace.Count()
	b.Repeats += idle
	for _, f := range findings {
		b.Accept(f.Finding)
	}
	return b
}
