package run

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/httpapi"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/manager"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
	"github.com/statusguard/statusguard/crashtest/internal/webhooks"
)

const (
	// RestartDelay is long enough for timestamps, which count seconds, to differ after a crash.
	RestartDelay = time.Second
	// An operator that exits by itself is restarted ever later, as by a kubelet, and only so often.
	maxRestartDelay, maxExits = 5 * time.Minute, 20
)

// process is the operator between two crashes, the stand-ins, or the user.
type process struct {
	*scheduler.Process
	run       *run
	underTest bool
	cache     *informers.Cache
	manager   *manager.Manager
	resyncs   func() *scheduler.Queue

	mu sync.Mutex
	// cause is the fault that it died of. It has no kind if the process exited by itself.
	cause fault.Fault
	// delivery is the latest task that has called its event handlers.
	delivery *scheduler.Task
	// listed is the number of the scenario's controller that is being added, and added names those of Setup.
	listed int
	added  []string
	// runnables wait for the driver to start them.
	runnables []func() *scheduler.Task
}

func (r *run) newProcess(name string, underTest bool) *process {
	scope := &informers.Scope{}
	if underTest {
		scope = r.Reads.Scope
	}
	p := &process{
		Process: r.scheduler.NewProcess(r.ctx, name, underTest && r.Token.Serial),
		run:     r, underTest: underTest, cache: informers.New(r.cluster, r.timeline, scope, r.Reads.Indexes),
	}
	p.resyncs = sync.OnceValue(p.newResyncs)
	direct := p.newCaller(programName)
	direct.ownWrites = false
	c := p.newCaller(programName)
	c.awaitsManager = underTest
	p.manager = manager.New(manager.Options{
		Host: host{p, c}, Client: c.client, Kinds: r.Kinds, Cache: p.cache, Logger: logr.FromContextOrDiscard(r.ctx),
		Transport: &httpapi.Transport{Cluster: r.cluster, Backend: direct}, Webhooks: webhooks.New(r.Kinds),
	})
	return p
}

// start builds the process's controllers.
func (p *process) start() {
	r, mgr := p.run, p.manager.Interface()
	for i, c := range r.Controllers {
		if c.StandIn != p.underTest {
			p.boot("New of "+c.Name, "building the controller "+c.Name, func() error {
				p.setListed(i + 1)
				return c.Setup(c.Name, mgr, p.newCaller(c.Name).client)
			})
		}
	}
	if p.underTest && r.Setup != nil {
		p.boot("Scenario.Setup", "Scenario.Setup", func() error { return r.Setup(mgr) })
	}
	if hooks := p.manager.Webhooks; !p.Dead() && hooks.Any() {
		if r.webhooks.Store(hooks); !r.Admitted {
			r.admitObjects()
		}
	}
	if !p.Dead() && r.unstored == nil {
		p.manager.Begin(apiclient.ContextOf(p.manager.Client))
		r.scheduler.Wait()
	}
	// What its first lists wake goes before the garbage collector.
	if p.deliver() != nil {
		p.run.scheduler.Wait()
	}
}

func (p *process) setListed(number int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listed = number
}

// boot runs a part of the process's start, while nothing else moves.
func (p *process) boot(name, doing string, fn func() error) {
	if p.Dead() {
		return
	}
	r := p.run
	struck := r.trace.LastStruck()
	r.finish(p.Go(name, scheduler.Call, func(*scheduler.Task) error { return fn() }, func(o scheduler.Outcome) {
		switch {
		case r.Baseline != nil && r.trace.LastStruck() == (fault.Position{}) && (o.Err != nil || o.Panic != nil):
			r.verdict.abort(fmt.Errorf("%s worked in the first run, but not in a later one: %v. It is called many times in one program, "+
				"so do in an init function what must happen once, such as registering metrics", name, cmp.Or(o.Panic, any(o.Err))))
		case !r.mustReturn(name, o) || o.Err == nil:
		case p.underTest && (r.trace.LastStruck() != struck || r.long.active()):
			// A program that a fault keeps from starting is started again.
			p.crash(fault.Fault{}, fmt.Sprintf("%s fails, and the operator exits: %v", name, o.Err))
		default:
			r.verdict.abort(fmt.Errorf("%s: %w", doing, o.Err))
		}
	}))
}

func (p *process) crash(f fault.Fault, text string) {
	r := p.run
	r.timeline.Faultf("%s", text)
	r.trace.Crashed()
	if f.Kind == fault.Outage {
		r.timeline.Faultf("OUTAGE: the operator stays down until everything else has settled")
		r.beginLongFault(f.Kind, target{})
	}
	p.mu.Lock()
	p.cause = f
	p.mu.Unlock()
	p.Kill()
}

func (r *run) restart() {
	dead := r.operator.Load()
	dead.mu.Lock()
	cause := dead.cause
	dead.mu.Unlock()
	delay := RestartDelay
	if cause.Kind == "" {
		delay = min(delay<<r.exits, maxRestartDelay)
		if r.exits++; r.exits > maxExits {
			r.verdict.fail(check.Findingf(check.Unsettled, "the operator keeps exiting", "the operator has exited %d times", r.exits))
			return
		}
	}
	r.script.lose(delay + dead.cache.TakeLostTime())
	r.stayDown(time.Now().Add(delay))

	p := r.newProcess("the operator", true)
	r.operator.Store(p)
	r.timeline.Remarkf("the operator starts again")
	if cause.Kind == fault.StaleRestart {
		missed := p.cache.StartBehind(schema.ParseGroupKind(cause.Of), cause.N, fault.MaxStalePasses)
		if missed < cause.N {
			r.verdict.cancel()
		}
		r.timeline.Faultf("STALE: its cache of %s is behind by %s", cause.Of, timeline.Count(missed, "change"))
	}
	p.start()
}

// stayDown lets the user act while the operator is gone.
func (r *run) stayDown(until time.Time) {
	r.moment(nil)
	for due := r.script.dueAt(); !due.IsZero() && due.Before(until); due = r.script.dueAt() {
		time.Sleep(time.Until(due))
		r.scheduler.Wait()
		r.takeStep()
	}
	time.Sleep(time.Until(until))
	r.scheduler.Wait()
}

// hasBackground reports whether the operator may act on timers that no queue holds.
func (p *process) hasBackground() bool { return p.manager.HasBackground() }
