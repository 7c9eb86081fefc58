package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// QueueOptions describe a controller.
type QueueOptions struct {
	// Number is its place among the controllers. The garbage collector has 0.
	Number  int
	Name    string
	Workers int
	// Limiter defaults to controller-runtime's.
	Limiter workqueue.TypedRateLimiter[reconcile.Request]
	// Plain gives it the rules of client-go's queue, in which an event leaves a pending requeue as it is.
	Plain bool
	// Work, if set, is run in a new goroutine for each pass. Otherwise workers take passes with Get.
	Work func(*Task)
}

// Queue is a controller's workqueue. It keeps the rules of controller-runtime's priority queue, but hands out
// a request only when the driver starts it.
type Queue struct {
	QueueOptions
	process *Process
	passes  chan *Task

	// The scheduler's lock guards the rest.
	items     []*Item
	byRequest map[reconcile.Request]*Item
	// open is set once there are workers, and busy counts those in a pass.
	open bool
	busy int
}

var _ priorityqueue.PriorityQueue[reconcile.Request] = (*Queue)(nil)

// Item is what a queue knows about one request.
type Item struct {
	Request reconcile.Request
	queue   *Queue
	// name is for people, and token for schedules.
	name, token string

	// The scheduler's lock guards the rest.
	ready    bool
	priority int
	running  *Task
	// readyAfter is how many passes had begun when it became ready, and cause the change that woke it.
	readyAfter, cause int
	// asked is when it asked for the requeue that woke it.
	asked time.Time
	// due is when a requeue is to run it, and delay how long that was from the last pass.
	due   time.Time
	delay time.Duration
	// err is the error that is being retried.
	err error
	// burst counts its passes since it last paused, and resyncs its timers since the state last changed.
	burst, resyncs int
	muted          bool
}

func (it *Item) String() string { return it.name }

// Token names the item alike in all runs that are the same up to its first request.
func (it *Item) Token() string { return it.token }

// Controller describes the queue that the item is in.
func (it *Item) Controller() QueueOptions { return it.queue.QueueOptions }

// NewQueue adds a controller to the process.
func (p *Process) NewQueue(o QueueOptions) *Queue {
	if o.Limiter == nil {
		o.Limiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*time.Millisecond, 1000*time.Second)
	}
	q := &Queue{QueueOptions: o, process: p, byRequest: map[reconcile.Request]*Item{}, open: o.Work != nil}
	if o.Work == nil {
		q.passes = make(chan *Task, o.Workers)
	}
	s := p.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if !p.Dead() {
		s.queues = append(s.queues, q)
		slices.SortFunc(s.queues, func(a, b *Queue) int { return cmp.Compare(a.Number, b.Number) })
	}
	return q
}

func (q *Queue) item(request reconcile.Request) *Item {
	it := q.byRequest[request]
	if it == nil {
		it = &Item{Request: request, queue: q, name: q.Name, token: fmt.Sprintf("%d.%d", q.Number, len(q.items)+1)}
		if q.Number > 0 {
			it.name += "(" + strings.TrimPrefix(request.String(), "/") + ")"
		}
		q.items, q.byRequest[request] = append(q.items, it), it
	}
	return it
}

// addition is a request that has been added, and waits for the next Flush.
type addition struct {
	queue    *Queue
	request  reconcile.Request
	at       time.Time
	delay    time.Duration
	priority int
}

// AddWithOpts implements priorityqueue.PriorityQueue.
func (q *Queue) AddWithOpts(o priorityqueue.AddOpts, requests ...reconcile.Request) {
	s := q.process.s
	for _, request := range requests {
		a := addition{queue: q, request: request, at: time.Now(), delay: o.After, priority: ptr.Deref(o.Priority, 0)}
		if o.RateLimited {
			if backoff := q.Limiter.When(request); a.delay == 0 || backoff < a.delay {
				a.delay = backoff
			}
		}
		s.mu.Lock()
		s.added = append(s.added, a)
		s.mu.Unlock()
	}
	signal(s.wake)
}

// Add implements workqueue.TypedInterface.
func (q *Queue) Add(request reconcile.Request) { q.AddAfter(request, 0) }

// AddAfter implements workqueue.TypedDelayingInterface.
func (q *Queue) AddAfter(request reconcile.Request, delay time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: delay}, request)
}

// AddRateLimited implements workqueue.TypedRateLimitingInterface.
func (q *Queue) AddRateLimited(request reconcile.Request) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, request)
}

// Forget implements workqueue.TypedRateLimitingInterface.
func (q *Queue) Forget(request reconcile.Request) { q.Limiter.Forget(request) }

// NumRequeues implements workqueue.TypedRateLimitingInterface.
func (q *Queue) NumRequeues(request reconcile.Request) int { return q.Limiter.NumRequeues(request) }

// GetWithPriority blocks a worker until the driver starts a pass, or the process dies.
func (q *Queue) GetWithPriority() (_ reconcile.Request, priority int, shutdown bool) {
	s := q.process.s
	s.mu.Lock()
	if !q.open {
		q.open = true
		signal(s.wake)
	}
	s.mu.Unlock()
	select {
	case t := <-q.passes:
		s.mu.Lock()
		defer s.mu.Unlock()
		return t.Item.Request, t.priority, false
	case <-q.process.ctx.Done():
		return reconcile.Request{}, 0, true
	}
}

// Get implements workqueue.TypedInterface.
func (q *Queue) Get() (_ reconcile.Request, shutdown bool) {
	request, _, shutdown := q.GetWithPriority()
	return request, shutdown
}

// Running returns the pass that is under way for a request, or nil.
func (q *Queue) Running(request reconcile.Request) *Task {
	q.process.s.mu.Lock()
	defer q.process.s.mu.Unlock()
	if it := q.byRequest[request]; it != nil {
		return it.running
	}
	return nil
}

// Done ends the pass that Get handed out.
func (q *Queue) Done(request reconcile.Request) {
	if t := q.Running(request); t != nil {
		t.End()
	}
}

// Len counts the requests that are ready.
func (q *Queue) Len() (n int) {
	q.process.s.mu.Lock()
	defer q.process.s.mu.Unlock()
	for _, it := range q.items {
		if it.ready {
			n++
		}
	}
	return n
}

// ShutDown does nothing: a queue ends with its process.
func (*Queue) ShutDown() {}

// ShutDownWithDrain does nothing either.
func (*Queue) ShutDownWithDrain() {}

// ShuttingDown implements workqueue.TypedInterface.
func (q *Queue) ShuttingDown() bool { return q.process.Dead() }
