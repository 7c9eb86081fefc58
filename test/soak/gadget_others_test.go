package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const otherController = "other.statusguard.dev/gateway"

// gadgets plays the users of one gadget of each shape, another writer of their status, and the Deployment controller.
type gadgets struct {
	t       *testing.T
	clients map[shape]client.WithWatch
	history func() []version
	// rolling is set while a Deployment is on its way.
	rolling     atomic.Bool
	stopRolling func()
	// writes counts the operator's, and calm stops the other writer.
	writes atomic.Int64
	calm   atomic.Bool
}

func newGadgets(t *testing.T, s server) *gadgets {
	g := &gadgets{t: t, clients: map[shape]client.WithWatch{}}
	var sources []source
	for _, kind := range shapes {
		scheme := newScheme[metav1.Condition](s.full)
		addShape[anyStatus](scheme, kind)
		c, err := client.NewWithWatch(s.config, client.Options{Scheme: scheme, Mapper: s.RESTMapper()})
		check(t, err)
		g.clients[kind], sources = c, append(sources, source{c, &gadgetList{}, &gadget{}})
	}
	g.history = recordAll(t, append(sources, source{s, &appsv1.DeploymentList{}, newDeployment(&gadget{})}))
	for _, kind := range shapes {
		g.create(kind, gadgetSpec{Shape: kind, Size: 1, Parents: []string{"a"}})
	}

	ctx, cancel := context.WithCancel(t.Context())
	var roller sync.WaitGroup
	roller.Go(func() { wait.UntilWithContext(ctx, func(ctx context.Context) { g.roll(ctx, s) }, 100*time.Millisecond) })
	g.stopRolling = func() { cancel(); roller.Wait() }
	t.Cleanup(g.stopRolling)
	return g
}

func named(kind shape) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: kind.plural()}
}

func (g *gadgets) create(kind shape, spec gadgetSpec) {
	check(g.t, g.clients[kind].Create(g.t.Context(), &gadget{ObjectMeta: named(kind), Spec: spec}))
}

// retry repeats a write on a new read until it meets no conflict.
func (g *gadgets) retry(ctx context.Context, kind shape, write func(client.Client, *gadget) error) error {
	for c := g.clients[kind]; ; {
		obj := &gadget{ObjectMeta: named(kind)}
		err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if err == nil {
			err = write(c, obj)
		}
		if !apierrors.IsConflict(err) {
			return client.IgnoreNotFound(err)
		}
	}
}

// change gives one gadget a new spec, often an earlier one, or replaces it with a namesake.
func (g *gadgets) change(dice *rand.Rand, kind shape) {
	spec := gadgetSpec{Shape: kind, Size: 1 + dice.Int32N(badSize), Broken: dice.IntN(5) == 0, Held: dice.IntN(2) == 0}
	spec.Parents = slices.DeleteFunc([]string{"a", "b", "c"}, func(string) bool { return dice.IntN(2) == 0 })
	// Only a new Backup has work to do, and nothing here would collect a Site's Deployment.
	if roll := dice.IntN(6); kind == finalConditions && roll < 3 || kind != rollingChild && roll == 0 {
		check(g.t, g.clients[kind].Delete(g.t.Context(), &gadget{ObjectMeta: named(kind)}))
		g.create(kind, spec)
		if roll != 1 {
			return
		}
		spec.Size = spec.Size%badSize + 1 // while the first reconcile may be running
	}
	check(g.t, g.retry(g.t.Context(), kind, func(c client.Client, obj *gadget) error {
		obj.Spec = spec
		return c.Update(g.t.Context(), obj)
	}))
}

// interfere gets in before one in four of the operator's writes. It counts up in a field of status and, on a Route,
// in the other controller's entry for a parent that both have.
func (g *gadgets) interfere(ctx context.Context, kind shape) error {
	if g.writes.Add(1)%4 != 0 || g.calm.Load() {
		return nil
	}
	return g.retry(ctx, kind, func(c client.Client, obj *gadget) error {
		if obj.Status.Audits++; kind == perParent {
			obj.Status.Parents = append(entriesOf(obj, ownController), auditEntry(obj.Status.Audits))
			if obj.Status.Audits%2 == 0 {
				slices.Reverse(obj.Status.Parents)
			}
		}
		return c.Status().Update(ctx, obj)
	})
}

func auditEntry(count int) parentEntry {
	return parentEntry{parentRef{"a"}, otherController, []metav1.Condition{{
		Type: accepted, Status: metav1.ConditionTrue, Reason: "Counted", Message: fmt.Sprint(count), LastTransitionTime: metav1.Unix(1e9, 0),
	}}}
}

// atRest reports whether every gadget is done, and adds their resourceVersions to a map.
func (g *gadgets) atRest(versions map[string]string) bool {
	done := !g.rolling.Load()
	for _, kind := range shapes {
		check(g.t, g.retry(g.t.Context(), kind, func(_ client.Client, obj *gadget) error {
			done, versions[obj.Name] = done && gadgetConverged(obj), obj.ResourceVersion
			return nil
		}))
	}
	return done
}

// roll takes the Site's Deployment one step further.
func (g *gadgets) roll(ctx context.Context, c client.Client) {
	d := &appsv1.Deployment{ObjectMeta: named(rollingChild)}
	err := c.Get(ctx, client.ObjectKeyFromObject(d), d)
	if g.rolling.Store(err == nil && stepRollout(d)); g.rolling.Load() {
		err = c.Status().Update(ctx, d)
	}
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		g.t.Errorf("rolling the Deployment: %v", err)
	}
}

// stepRollout adds a new Pod before it removes an old one, so Available stays True throughout an upgrade.
func stepRollout(d *appsv1.Deployment) (changed bool) {
	s := &d.Status
	progress := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"}
	switch starting := s.AvailableReplicas < s.Replicas; {
	case s.ObservedGeneration != d.Generation:
		s.ObservedGeneration, s.UpdatedReplicas, s.Replicas = d.Generation, 0, s.AvailableReplicas
	case timedOut(d), fullyRolledOut(d):
		return false
	case starting && imageOf(d) == image(badSize):
		progress.Status, progress.Reason = corev1.ConditionFalse, "ProgressDeadlineExceeded"
	case starting:
		s.AvailableReplicas++
	case s.Replicas > podsPerSite:
		s.Replicas--
		s.AvailableReplicas--
	default:
		s.Replicas++
		s.UpdatedReplicas++
	}
	if s.ReadyReplicas = s.AvailableReplicas; fullyRolledOut(d) {
		progress.Reason = "NewReplicaSetAvailable"
	}
	available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	if s.AvailableReplicas < podsPerSite {
		available.Status, available.Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
	}
	s.Conditions = []appsv1.DeploymentCondition{progress, available}
	return true
}

func imageOf(d *appsv1.Deployment) string { return d.Spec.Template.Spec.Containers[0].Image }

func fullyRolledOut(d *appsv1.Deployment) bool {
	s := d.Status
	return s.ObservedGeneration == d.Generation && s.UpdatedReplicas == podsPerSite && s.Replicas == podsPerSite && s.AvailableReplicas == podsPerSite
}

func timedOut(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration == d.Generation && d.Status.Conditions[0].Status == corev1.ConditionFalse
}
