package crashtest_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

// This file has to compile at the released commit too: see testdata/released/README.md.
var recordReleased = flag.Bool("record-released", false, "write testdata/released, in a checkout of the released commit")

func TestScenariosAndTokensMeanWhatTheyDidInTheRelease(t *testing.T) {
	for name, build := range releasedScenarios() {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", "released", name+".txt")
			if *recordReleased {
				if err := os.WriteFile(path, []byte(newReleasedProbe(t, build()).record()), 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			newReleasedProbe(t, build()).compare(string(data), name == "sleeping")
		})
	}
}

// releasedProbe runs a scenario, and notes what the scenario's own functions can see of each run.
type releasedProbe struct {
	t        *testing.T
	scenario crashtest.Scenario
	runs     [][]string
	// legend holds the events, which a recording names by their index.
	legend []string
}

func newReleasedProbe(t *testing.T, s crashtest.Scenario) *releasedProbe {
	p, reset := &releasedProbe{t: t}, s.Reset
	s.Reset = func() {
		if p.runs = append(p.runs, nil); reset != nil {
			reset()
		}
	}
	s.Invariants = slices.Insert(s.Invariants, 0, crashtest.Invariant(crashtest.InvariantFunc(func(_ context.Context, s *crashtest.State) error {
		p.note(describeReleasedState(s))
		return nil
	})))
	for role, controllers := range map[string][]crashtest.Controller{"controller": s.Controllers, "stand-in": s.StandIns} {
		for i := range controllers {
			p.observe(fmt.Sprintf("%s %d", role, i+1), &controllers[i])
		}
	}
	p.scenario = s
	return p
}

func (p *releasedProbe) note(event string) {
	p.runs[len(p.runs)-1] = append(p.runs[len(p.runs)-1], event)
}

func (p *releasedProbe) observe(name string, controller *crashtest.Controller) {
	build := controller.New
	controller.New = func(c client.Client) (reconcile.Reconciler, error) {
		p.note(name + " starts")
		r, err := build(c)
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			p.note(name + " reconciles " + req.Name)
			return r.Reconcile(ctx, req)
		}), err
	}
}

// releasedRandom matches the times, UIDs, random IDs and generated names of these scenarios.
var releasedRandom = regexp.MustCompile(`\d{4}-\d\d-\d\dT\S+|a-[-0-9a-z]{5,}$|^[a-z2-7]{16}$`)

func describeReleasedState(s *crashtest.State) string {
	before, after := s.Written()
	mask := func(text string) string { return releasedRandom.ReplaceAllString(text, "*") }
	switch {
	case s.Settled():
		return "settled"
	case before == nil && after == nil:
		return "side effect"
	case after == nil:
		return fmt.Sprintf("%s %s is gone", before.GetKind(), mask(before.GetName()))
	}
	text := fmt.Sprintf("%s %s is written:", after.GetKind(), mask(after.GetName()))
	add := func(present bool, format string, args ...any) {
		if present {
			text += " " + fmt.Sprintf(format, args...)
		}
	}
	note, _, _ := unstructured.NestedString(after.Object, "status", "note")
	conditions, _, _ := unstructured.NestedSlice(after.Object, "status", "conditions")
	add(before == nil, "new")
	add(after.GetGeneration() > 0, "generation=%d", after.GetGeneration())
	add(after.GetDeletionTimestamp() != nil, "deleting")
	add(len(after.GetFinalizers()) > 0, "finalizers=%v", after.GetFinalizers())
	add(len(after.GetAnnotations()) > 0, "annotations=%d", len(after.GetAnnotations()))
	add(len(after.GetOwnerReferences()) > 0, "owners=%d", len(after.GetOwnerReferences()))
	add(note != "", "note=%q", mask(note))
	for _, entry := range conditions {
		c, _ := entry.(map[string]any)
		add(true, "%v=%v", c["type"], c["status"])
	}
	return text
}

func (p *releasedProbe) explore(token string) (_ *crashtest.Report, _ *crashtest.Failure, struck bool) {
	s := p.scenario
	s.Replay, p.runs = token, nil
	report, err := crashtest.Explore(p.t.Context(), s)
	var failure *crashtest.Failure
	if err != nil && !errors.As(err, &failure) && !strings.Contains(err.Error(), "the token is from another scenario") {
		p.t.Fatal(err)
	}
	return report, failure, err == nil || failure != nil
}

// search describes a whole search. Only its failure is compared if it has one, since the release stopped there.
func (p *releasedProbe) search() string {
	report, failure, _ := p.explore("")
	if failure != nil {
		return fmt.Sprintf("%s, in the run %s", failure.Problem, failure.Token)
	}
	text := fmt.Sprintf("%d runs, %d writes, %d side effects", report.Runs, report.Writes, report.SideEffects)
	for _, class := range slices.Sorted(maps.Keys(report.Coverage)) {
		text += fmt.Sprintf(", %s %d+%d", class, report.Coverage[class].Ran, report.Coverage[class].CutOff)
	}
	return fmt.Sprintf("%s, events %.8x", text, sha256.Sum256(fmt.Append(nil, p.runs)))
}

func (p *releasedProbe) replay(token string) (outcome string, events []string) {
	switch _, failure, struck := p.explore(token); {
	case !struck:
		return "not struck", nil
	case failure != nil:
		return string(failure.Problem), p.runs[len(p.runs)-1]
	}
	return "passes", p.runs[len(p.runs)-1]
}

// compare runs what is recorded. The release froze all else while a pass slept, which now only a serial token does.
func (p *releasedProbe) compare(recording string, sleeps bool) {
	prefix := ""
	if sleeps {
		prefix = "serial,"
	}
	for line := range strings.Lines(recording) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " | ")
		switch _, err := strconv.Atoi(fields[0]); {
		case err == nil:
			p.legend = append(p.legend, fields[1])
		case fields[0] == "search" && sleeps:
		case fields[0] == "search":
			if got := p.search(); got != fields[1] {
				p.t.Errorf("the search:\n got %s\nwant %s", got, fields[1])
			}
		default:
			var want []string
			for word := range strings.FieldsSeq(strings.Join(fields[2:], "")) {
				i, _ := strconv.Atoi(word)
				want = append(want, p.legend[i])
			}
			if outcome, got := p.replay(prefix + fields[0]); outcome != fields[1] || !slices.Equal(got, want) {
				p.t.Errorf("%s:\n got %s\n\t%s\nwant %s\n\t%s", fields[0], outcome, strings.Join(got, "\n\t"), fields[1], strings.Join(want, "\n\t"))
			}
		}
	}
}

func (p *releasedProbe) record() string {
	lines := []string{"search | " + p.search()}
	if _, failure, _ := p.explore("clean"); failure != nil {
		return lines[0] + "\n"
	}
	tokens := []string{"clean"}
	if _, failure, _ := p.explore(""); failure != nil {
		tokens = append(tokens, failure.Token)
	}
	for _, token := range append(tokens, p.sampleTokens()...) {
		outcome, events := p.replay(token)
		line := token + " | " + outcome + " |"
		for _, event := range events {
			if !slices.Contains(p.legend, event) {
				p.legend = append(p.legend, event)
			}
			line += " " + strconv.Itoa(slices.Index(p.legend, event))
		}
		if line = strings.TrimSuffix(line, " |"); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	var b strings.Builder
	for i, event := range p.legend {
		fmt.Fprintf(&b, "%d | %s\n", i, event)
	}
	return b.String() + strings.Join(lines, "\n") + "\n"
}

var releasedTokenForms = []string{
	"crash-before:%d", "crash-after:%d", "fail:%d", "lose-reply:%d", "stale:%d:1", "stale:%d:3", "order:%d:1", "slow:%d",
	"stale-restart:%d:1:Widget.example.com", "stale-restart:%d:1:ConfigMap",
}

// sampleTokens returns a token of each form that can strike, and some pairs of those.
func (p *releasedProbe) sampleTokens() (tokens []string) {
	random := rand.New(rand.NewPCG(1, 2))
	choose := func(prefix, form string) {
		for _, at := range random.Perm(12) {
			token := prefix + fmt.Sprintf(form, at+1)
			report, _, struck := p.explore(token)
			// The release also accepted a cache that is behind by nothing, but no failure could print that token.
			if struck && (!strings.HasPrefix(form, "stale-restart") || strings.Contains(report.Timeline, "behind by 1 change")) {
				tokens = append(tokens, token)
				return
			}
		}
	}
	for _, form := range releasedTokenForms {
		choose("", form)
	}
	singles := len(tokens)
	for range 2 {
		choose(tokens[random.IntN(singles)]+",", releasedTokenForms[random.IntN(6)])
	}
	return tokens
}

func releasedScenarios() map[string]func() crashtest.Scenario {
	all := map[string]func() crashtest.Scenario{
		"pipeline": releasedPipeline, "volume": releasedVolume, "polling": releasedPolling, "sleeping": releasedSleeping,
	}
	for name, policy := range map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
	} {
		all["garbage-"+name] = func() crashtest.Scenario { return releasedGarbage(policy) }
	}
	for name, build := range map[string]func(fixed bool) crashtest.Scenario{
		"status-after-finalizer": statusAfterFinalizer, "absent-as-healthy": absentAsHealthy, "marker-left-behind": markerLeftBehind,
		"generated-child": generatedChild, "listed-child": listedChild, "released-on-empty-cache": releasedOnEmptyCache,
		"hot-loop": hotLoop, "missing-watch": missingWatch, "swallowed-error": swallowedError, "rollback-on-error": rollbackOnError,
		"unkeyed-call": unkeyedCall, "progress-in-memory": progressInMemory, "order-dependent": orderDependent, "fragile-recovery": fragileRecovery,
	} {
		all[name] = func() crashtest.Scenario { return build(false) }
		all[name+"-fixed"] = func() crashtest.Scenario { return build(true) }
	}
	for name, build := range all {
		all[name] = func() crashtest.Scenario {
			s := build()
			s.Limits.Pairs, s.Limits.Orders, s.Limits.Quiet = 5, 5, cmp.Or(s.Limits.Quiet, 10*time.Minute)
			return s
		}
	}
	return all
}

// releasedPipeline has two objects, two controllers that feed each other, a stand-in and a step.
func releasedPipeline() crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.Note == "" {
			return done(nil)
		}
		return mirrorsDeployment(available)(ctx, c, w)
	}, crashtest.Owns(&appsv1.Deployment{}))
	admits := body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		w.Status.Note = fmt.Sprint("size ", w.Spec.Size)
		return done(c.Status().Update(ctx, w))
	}).controller()
	admits.Predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
	s.Controllers, s.Objects = append(s.Controllers, admits), append(s.Objects, &Widget{ObjectMeta: named("b")})
	s.StandIns = []crashtest.Controller{crashtest.StandIn(&appsv1.Deployment{}, func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
	})}
	s.Steps = []crashtest.Step{crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 })}
	s.Skip = crashtest.StaleRestarts
	return s
}

// releasedVolume keeps something outside the cluster, behind a finalizer.
func releasedVolume() crashtest.Scenario {
	var exists bool
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := crashtest.APIReader(c).Get(ctx, client.ObjectKeyFromObject(w), w); err != nil {
			return done(client.IgnoreNotFound(err))
		}
		wanted := w.DeletionTimestamp == nil
		if wanted && controllerutil.AddFinalizer(w, finalizer) {
			return done(c.Update(ctx, w))
		}
		if exists != wanted {
			effect := crashtest.Effect{Name: fmt.Sprint("set volume to ", wanted), Key: w.Name}
			if err := crashtest.SideEffect(ctx, effect, func() error { exists = wanted; return nil }); err != nil {
				return done(err)
			}
		}
		if wanted {
			return done(setReady(ctx, c, w, true))
		}
		controllerutil.RemoveFinalizer(w, finalizer)
		return done(c.Update(ctx, w))
	})
	s.Reset, s.Outside = func() { exists = false }, func() any { return exists }
	s.Steps = []crashtest.Step{crashtest.Delete(widget())}
	return s
}

// releasedPolling requeues for ever, and gets a step between two of its timers.
func releasedPolling() crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := setReady(ctx, c, w, w.Spec.Size == 2); err != nil {
			return done(err)
		}
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	})
	approve := crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 })
	approve.After = 90 * time.Second
	s.Steps, s.Limits.Quiet = []crashtest.Step{approve}, 5*time.Minute
	return s
}

// releasedSleeping sleeps while its stand-in has work.
func releasedSleeping() crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		result, err := mirrorsDeployment(available)(ctx, c, w)
		time.Sleep(2 * time.Second)
		return result, err
	}, crashtest.Owns(&appsv1.Deployment{}))
	s.StandIns = []crashtest.Controller{deploymentStandIn()}
	return s
}

// releasedGarbage deletes an owner whose child a second controller holds with a finalizer.
func releasedGarbage(policy metav1.DeletionPropagation) crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := crashtest.APIReader(c).Get(ctx, client.ObjectKeyFromObject(w), w); err != nil || w.DeletionTimestamp != nil {
			return done(client.IgnoreNotFound(err))
		}
		held := &corev1.ConfigMap{ObjectMeta: named(w.Name)}
		held.Finalizers = []string{finalizer}
		return done(errors.Join(createOwned(ctx, c, w, held), createOwned(ctx, c, w, &corev1.Secret{ObjectMeta: named(w.Name)})))
	}, crashtest.Owns(&corev1.ConfigMap{}))
	s.Controllers = append(s.Controllers, crashtest.Controller{For: &corev1.ConfigMap{}, New: func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			held := &corev1.ConfigMap{}
			if err := c.Get(ctx, req.NamespacedName, held); err != nil || held.DeletionTimestamp == nil {
				return done(client.IgnoreNotFound(err))
			}
			controllerutil.RemoveFinalizer(held, finalizer)
			return done(client.IgnoreNotFound(c.Update(ctx, held)))
		}), nil
	}})
	s.Steps = []crashtest.Step{crashtest.Delete(widget(), client.PropagationPolicy(policy))}
	return s
}
