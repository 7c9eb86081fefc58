//go:build unix

package tutorial

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/test/cluster"
	"github.com/statusguard/statusguard/test/kubelet"
)

const (
	checkout = "../.."
	page     = "docs/tutorial.md"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stepsOfThePage(t *testing.T) []step {
	text, err := os.ReadFile(filepath.Join(checkout, page))
	must(t, err)
	steps, err := parse(string(text))
	if err != nil {
		t.Fatalf("%s: %v", page, err)
	}
	return steps
}

// This needs no server, so a block that would go unchecked fails every test run.
func TestEveryBlockOfThePageIsAStep(t *testing.T) { stepsOfThePage(t) }

func TestAReaderCanFollowThePage(t *testing.T) {
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	if assets == "" {
		t.Skip("needs kubectl and a kube-apiserver: set KUBEBUILDER_ASSETS")
	}
	steps := stepsOfThePage(t)
	ctx := contextWithTimeToCleanUp(t)
	server, err := cluster.Start(ctx)
	must(t, err)
	t.Cleanup(func() { must(t, server.Stop()) })
	runWorkloads(ctx, t, server)

	sh := &shell{dir: t.TempDir(), scratch: t.TempDir(), env: readersEnvironment(t, assets, server.Kubeconfig)}
	t.Cleanup(func() {
		// The context has ended by now, which kills the process group.
		if p := sh.running; p != nil {
			<-p.ended
			t.Errorf("the second terminal was not interrupted. It printed:\n%s", p.output())
		}
	})
	for _, s := range steps {
		began := time.Now()
		if err := follow(ctx, sh, s); err != nil {
			t.Errorf("%s:%d:\n%s\n%v", page, s.Line, s.Text, err)
			if ctx.Err() != nil {
				t.Fatalf("cut short (%v). With a cold build cache, give go test a longer -timeout", context.Cause(ctx))
			}
			// Later steps still work after a wrong output, so one run finds all that are out of date.
			if !errors.Is(err, errOtherOutput) {
				t.FailNow()
			}
			continue
		}
		command, _, _ := strings.Cut(s.Text, "\n")
		if s.Path != "" {
			command = s.Path
		}
		t.Logf("%s:%d: %.1f s: %s: %s", page, s.Line, time.Since(began).Seconds(), s.Action, command)
	}
}

// runWorkloads makes the server act like the reader's cluster, in which every image but one can be pulled.
func runWorkloads(ctx context.Context, t *testing.T, server *cluster.Cluster) {
	_, err := server.StartControllers(ctx)
	must(t, err)
	c, err := client.New(server.Config, client.Options{})
	must(t, err)
	fate := func(pod *corev1.Pod) kubelet.State {
		switch {
		case strings.HasSuffix(pod.Spec.Containers[0].Image, ":no-such-tag"):
			return kubelet.Unpullable
		case pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
			return kubelet.Succeeded
		}
		return kubelet.Running
	}
	var node sync.WaitGroup
	t.Cleanup(node.Wait)
	node.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := kubelet.Sync(ctx, c, "default", fate); err != nil && ctx.Err() == nil {
				t.Errorf("playing the kubelet: %v", err)
			}
		}, 300*time.Millisecond)
	})
}

func follow(ctx context.Context, sh *shell, s step) error {
	switch s.Action {
	case succeeds:
		return sh.run(ctx, s, 0)
	case fails:
		return sh.run(ctx, s, 1)
	case background:
		return sh.runInBackground(ctx, s)
	case interrupt:
		return sh.interrupt()
	default:
		return changeFile(sh.dir, s)
	}
}

// A timeout or a signal would end the test without its cleanups, and leave the page's process groups running.
func contextWithTimeToCleanUp(t *testing.T) context.Context {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	if deadline, ok := t.Deadline(); ok {
		ctx, stop = context.WithDeadline(ctx, deadline.Add(-20*time.Second))
		t.Cleanup(stop)
	}
	return ctx
}

// readersEnvironment has what the page asks for before its first step. Go's caches are shared with the test's.
func readersEnvironment(t *testing.T, assets, kubeconfig string) []string {
	// The checkout's own path, unlike a copy or a link in the temporary folder, finds its packages in the build cache.
	library, err := filepath.Abs(checkout)
	must(t, err)
	kubectl, err := filepath.Abs(filepath.Join(assets, "kubectl"))
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(kubectl, filepath.Join(bin, "kubectl")))
	return append(os.Environ(),
		"STATUSGUARD="+library,
		"GOBIN="+bin,
		"PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"),
		"KUBECONFIG="+kubeconfig,
		"KUBECACHEDIR="+t.TempDir(),
		// The settings of whoever runs the test are not the reader's.
		"KUBERC=off", "GOWORK=", "MAKEFLAGS=", "MAKELEVEL=", "BASH_ENV=", "CDPATH=",
	)
}
