package crash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

type fields = map[string]any

const operations = 200

func TestMemoryAnswersAsARealServerDoes(t *testing.T) {
	for _, s := range subjects() {
		t.Run(s.name(), func(t *testing.T) {
			s.needServer(t)
			compareTranscripts(t, s.inSteps(t, nil, nil), s.inSteps(t, server.Config, nil))
		})
	}
}

func (s subject) needServer(t *testing.T) {
	if s.builtIn && !server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
}

// transcript has an entry for each of the random operations.
func (s subject) transcript(ctx context.Context, c client.Client) (entries []string) {
	for seed := range uint64(*seeds) {
		p := &player{subject: s, client: c, name: fmt.Sprint("seed-", seed), random: rand.New(rand.NewPCG(seed, 0))}
		for i := range operations {
			what, outcome, state := p.play(ctx)
			entries = append(entries, fmt.Sprintf("seed %d, operation %d: %s\n=> %s\n%s", seed, i, what, outcome, state))
		}
	}
	return entries
}

// cleanRun runs a scenario that has no faults and no objects.
func cleanRun(t *testing.T, s crashtest.Scenario) {
	t.Helper()
	s.Scheme, s.CRDs, s.CRDFiles, s.Replay = v1.NewScheme(), v1.CRDs(), []string{"testdata"}, "clean"
	if _, err := crashtest.Explore(t.Context(), s); err != nil {
		t.Fatal(err)
	}
}

// inSteps returns the transcript of a scenario's user. setup may be nil.
func (s subject) inSteps(t *testing.T, config *rest.Config, setup func(manager.Manager) error) (entries []string) {
	t.Helper()
	if setup == nil {
		setup = func(manager.Manager) error { return nil }
	}
	cleanRun(t, crashtest.Scenario{Config: config, Setup: setup, Steps: []crashtest.Step{{Do: func(ctx context.Context, c client.Client) error {
		entries = s.transcript(ctx, c)
		return nil
	}}}})
	return entries
}

// directly returns the transcript of a plain client of the server, and removes what that leaves.
func (s subject) directly(t *testing.T) []string {
	t.Helper()
	c := directClient(t)
	entries := s.transcript(t.Context(), c)
	for seed := range *seeds {
		left := (&player{subject: s, name: fmt.Sprint("seed-", seed)}).object()
		if err := errors.Join(
			client.IgnoreNotFound(patching(left, `{"metadata":{"annotations":null}}`)(t.Context(), c)),
			client.IgnoreNotFound(c.Delete(t.Context(), left, client.PropagationPolicy(metav1.DeletePropagationBackground))),
			client.IgnoreNotFound(patching(left, `{"metadata":{"finalizers":null}}`)(t.Context(), c)),
		); err != nil {
			t.Fatal(err)
		}
	}
	return entries
}

func compareTranscripts(t *testing.T, memory, remote []string, outcomes ...string) {
	t.Helper()
	for i := range *seeds * operations {
		if memory[i] != remote[i] {
			t.Fatalf("before: %s\n\non the server: %s\n\nin memory: %s\n\n%s", strings.Join(remote[max(i-3, 0):i], "\n"), remote[i], memory[i], cmp.Diff(remote[i], memory[i]))
		}
	}
	for _, outcome := range append(outcomes, "ok", "404 NotFound", "409 Conflict", "409 AlreadyExists", "422 Invalid") {
		if !slices.ContainsFunc(remote, func(entry string) bool { return strings.Contains(entry, "\n=> "+outcome) }) {
			t.Errorf("no operation ended in %s", outcome)
		}
	}
}

// player sends random operations on one object.
type player struct {
	subject
	client client.Client
	name   string
	random *rand.Rand
	// seen holds every version of the object so far, as a source of stale copies.
	seen []*unstructured.Unstructured
}

func pick[T any](p *player, from ...T) T { return from[p.random.IntN(len(from))] }

func (p *player) object(bodies ...string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(p.gvk)
	u.SetName(p.name)
	if p.gvk.Kind != "Global" {
		u.SetNamespace("default")
	}
	return overlay(u, bodies...)
}

func overlay(u *unstructured.Unstructured, bodies ...string) *unstructured.Unstructured {
	var merge func(into, from fields)
	merge = func(into, from fields) {
		for key, value := range from {
			a, okA := into[key].(fields)
			if b, okB := value.(fields); okA && okB {
				merge(a, b)
			} else {
				into[key] = value
			}
		}
	}
	for _, body := range bodies {
		var content fields
		_ = json.Unmarshal([]byte(body), &content)
		merge(u.Object, content)
	}
	return u
}

// play returns the operation, its outcome, and its reply with the stored object.
func (p *player) play(ctx context.Context) (what, outcome, state string) {
	known := p.object(p.base)
	if n := len(p.seen); n > 0 {
		known = p.seen[pick(p, n-1, n-1, n-1, max(n-2, 0), p.random.IntN(n))].DeepCopy()
		known.SetManagedFields(nil)
	}
	body, metadata := pick(p, p.bodies...), pick(p, metadataBodies...)
	c, dry := p.client, p.random.IntN(12) == 0
	if dry {
		c = client.NewDryRunClient(c)
	}
	mergePatch := func(extra string) client.Patch {
		data, _ := json.Marshal(overlay(&unstructured.Unstructured{Object: fields{}}, body, metadata, extra).Object)
		return client.RawPatch(types.MergePatchType, data)
	}
	lock := fmt.Sprintf(`{"metadata":{"resourceVersion":%q}}`, known.GetResourceVersion())
	reply, owner := p.object(), client.FieldOwner(pick(p, "alice", "bob"))
	whole := func(u *unstructured.Unstructured) *unstructured.Unstructured {
		reply = overlay(u, body, metadata)
		return reply
	}
	intent := func() *unstructured.Unstructured { return whole(p.object(p.base)) }
	policy := pick(p, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)

	operations := map[string]func() error{
		"create":               func() error { return c.Create(ctx, intent()) },
		"create, plainly":      func() error { return c.Create(ctx, overlay(reply, p.base)) },
		"update":               func() error { return c.Update(ctx, whole(known)) },
		"update status":        func() error { return c.Status().Update(ctx, whole(known)) },
		"get status":           func() error { return c.SubResource("status").Get(ctx, p.object(), reply) },
		"patch":                func() error { return c.Patch(ctx, reply, mergePatch("")) },
		"patch, locked":        func() error { return c.Patch(ctx, reply, mergePatch(lock)) },
		"patch status":         func() error { return c.Status().Patch(ctx, reply, mergePatch("")) },
		"patch status, locked": func() error { return c.Status().Patch(ctx, reply, mergePatch(lock)) },
		"patch status, by UID": func() error { return c.Status().Patch(ctx, reply, mergePatch(`{"metadata":{"uid":"other"}}`)) },
		"patch, by UID":        func() error { return c.Patch(ctx, reply, mergePatch(`{"metadata":{"uid":"other"}}`)) },
		"delete, by no policy": func() error { return c.Delete(ctx, p.object(), client.PropagationPolicy("background")) },
		"patch, strictly":      func() error { return c.Patch(ctx, reply, mergePatch(""), client.FieldValidation("Strict")) },
		"patch nothing":        func() error { return c.Patch(ctx, reply, client.RawPatch(types.MergePatchType, []byte(lock))) },
		"patch strategically": func() error {
			return c.Patch(ctx, reply, client.RawPatch(types.StrategicMergePatchType, []byte(metadata)))
		},
		"remove finalizers": func() error {
			return c.Patch(ctx, reply, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"remove","path":"/metadata/finalizers"}]`)))
		},
		"apply": func() error { return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(intent()), owner) },
		"apply, by force": func() error {
			return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(intent()), owner, client.ForceOwnership)
		},
		"apply status": func() error { return c.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(intent()), owner) },
		"delete":       func() error { return c.Delete(ctx, p.object(), client.PropagationPolicy(policy)) },
		"delete, locked": func() error {
			return c.Delete(ctx, p.object(), client.Preconditions{UID: new(known.GetUID()), ResourceVersion: new(known.GetResourceVersion())})
		},
	}
	if !p.builtIn {
		operations["update, unlocked"] = func() error { return c.Update(ctx, intent()) }
	}
	if p.scale {
		operations["scale"] = func() error {
			return c.SubResource("scale").Patch(ctx, p.object(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":5}}`)))
		}
	}
	for _, name := range p.without {
		delete(operations, name)
	}
	name := pick(p, slices.Sorted(maps.Keys(operations))...)
	// On a status write, Kubernetes 1.34 records an owner for the metadata that it drops, and forgets all owners
	// if the spec is ill-typed. The embedded server, as new as the packages that memory uses, gets such requests.
	if strings.Contains(name, "status") && server.Full && !p.builtIn {
		if metadata = "{}"; strings.Contains(body, `"big"`) {
			body = "{}"
		}
	}
	err := operations[name]()
	if strings.HasPrefix(name, "apply") && strings.Contains(body, "null") && err == nil && !dry {
		// A server drops the owner of a null with the next write, which then makes a version: a known difference.
		err = c.Patch(ctx, reply, client.RawPatch(types.MergePatchType, []byte(`{}`)))
	}

	outcome = "ok"
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		outcome, reply = fmt.Sprint(status.Status().Code, " ", status.Status().Reason), nil
	} else if err != nil {
		outcome, reply = err.Error(), nil
	}
	what = fmt.Sprintf("%s %s %s (owner %s, policy %s, dry run %t)", name, body, metadata, owner, policy, dry)
	stored := p.object()
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(stored), stored); err != nil {
		return what, outcome, "reply:  " + p.show(reply) + "\nstored: none"
	}
	// A write that changes only managedFields may or may not make a new version: that is a known difference.
	// One that sends no change must not, and one that changes anything else must.
	kept, last := false, len(p.seen)-1
	if last >= 0 {
		kept = p.seen[last].GetResourceVersion() == stored.GetResourceVersion()
	}
	if last >= 0 && p.show(p.seen[last]) == p.show(stored) {
		p.seen[last], kept = stored, kept || name != "patch nothing"
	} else {
		p.seen = append(p.seen, stored)
	}
	return what, outcome, fmt.Sprintf("reply:  %s\nstored: %s\nversion kept: %t, and in the reply: %t",
		p.show(reply), p.show(stored), kept, reply != nil && reply.GetResourceVersion() == stored.GetResourceVersion())
}

// show prints an object with its UID as a place in the history.
func (p *player) show(u *unstructured.Unstructured) string {
	if u == nil {
		return "none"
	}
	u = u.DeepCopy()
	u.SetResourceVersion("")
	u.SetUID(types.UID(fmt.Sprint(slices.IndexFunc(p.seen, func(o *unstructured.Unstructured) bool { return o.GetUID() == u.GetUID() }))))
	metadata, _ := u.Object["metadata"].(fields)
	delete(metadata, "managedFields")
	for _, name := range []string{"creationTimestamp", "deletionTimestamp"} {
		if metadata[name] != nil {
			metadata[name] = "set"
		}
	}
	data, _ := json.Marshal(u.Object)
	return allocated.ReplaceAllString(string(data), "<allocated>")
}

// allocated matches what a server draws: UIDs, as in a Job's selector, cluster IPs and node ports.
var allocated = regexp.MustCompile(`[0-9a-f]{8}-[-0-9a-f]{27}|"10\.\d+\.\d+\.\d+"|:3[0-2]\d{3}\b`)
