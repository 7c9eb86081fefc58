package crashtest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func withClientset(pass func(context.Context, kubernetes.Interface, client.Client, *Widget) (reconcile.Result, error)) crashtest.Scenario {
	return withSetup(func(mgr manager.Manager) error {
		clientset, err := kubernetes.NewForConfig(mgr.GetConfig())
		if err != nil {
			return err
		}
		return body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			return pass(ctx, clientset, c, w)
		}).setup(mgr)
	})
}

func TestWritesThroughAClientsetGetFaults(t *testing.T) {
	creating := func(meta metav1.ObjectMeta) crashtest.Scenario {
		return withClientset(func(ctx context.Context, clientset kubernetes.Interface, c client.Client, w *Widget) (reconcile.Result, error) {
			if w.Status.Note != "" {
				return done(nil)
			}
			// The request is the reconcile's even without its context.
			_, err := clientset.CoreV1().Secrets("default").Create(context.Background(), &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{})
			if client.IgnoreAlreadyExists(err) != nil {
				return done(err)
			}
			return setNote(ctx, c, w, "created")
		})
	}
	if report := crashtest.Run(t, creating(named("a"))); report.Writes != 2 {
		t.Errorf("got %d writes, want the Secret and the status", report.Writes)
	}
	for token, faults := range map[string]crashtest.Faults{"crash-after:1": crashtest.Crashes, "lose-reply:1": crashtest.LostReplies} {
		s := creating(metav1.ObjectMeta{GenerateName: "a-"})
		s.Skip = only(faults)
		if f := mustFail(t, s, crashtest.Duplicated, "Secret"); f.Token != token {
			t.Errorf("got the run %q, want %q", f.Token, token)
		}
	}
}

func TestAnInformerOfClientGoSeesChanges(t *testing.T) {
	seen := map[string]bool{}
	s := withSetup(func(mgr manager.Manager) error {
		factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(mgr.GetConfig()), 0)
		if _, err := factory.Core().V1().Secrets().Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: func(obj any) { seen[obj.(*corev1.Secret).Name] = true },
		}); err != nil {
			return err
		}
		if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			factory.Start(ctx.Done())
			<-ctx.Done()
			return nil
		})); err != nil {
			return err
		}
		return body(becomesReady).setup(mgr)
	})
	s.Objects = append(s.Objects, &corev1.Secret{ObjectMeta: named("listed")})
	s.Steps = []crashtest.Step{{Do: func(ctx context.Context, c client.Client) error {
		return c.Create(ctx, &corev1.Secret{ObjectMeta: named("watched")})
	}}}
	s.Reset, s.Outside, s.Skip = func() { clear(seen) }, func() any { return seen }, only(crashtest.Crashes)
	if crashtest.Run(t, s); !seen["listed"] || !seen["watched"] {
		t.Errorf("the informer saw %v", seen)
	}
}

func TestARequestForAKubeletIsRefusedWithANote(t *testing.T) {
	var refusal error
	s := withClientset(func(ctx context.Context, clientset kubernetes.Interface, c client.Client, w *Widget) (reconcile.Result, error) {
		refusal = clientset.CoreV1().Pods("default").GetLogs("a", &corev1.PodLogOptions{}).Do(ctx).Error()
		return becomesReady(ctx, c, w)
	})
	s.Skip = only(crashtest.Crashes)
	report := crashtest.Run(t, s)
	if refusal == nil || !strings.Contains(refusal.Error(), "pods/a/log") || !strings.Contains(report.String(), "go past the API server") {
		t.Errorf("got %v and the notes %q", refusal, report.Notes)
	}
}

func TestAClientsetCanAskTheServerAboutItself(t *testing.T) {
	var got string
	s := withClientset(func(ctx context.Context, clientset kubernetes.Interface, c client.Client, w *Widget) (reconcile.Result, error) {
		review, err := clientset.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{}, metav1.CreateOptions{})
		if err != nil {
			return done(err)
		}
		_, current := clientset.Discovery().ServerResourcesForGroupVersion("policy/v1")
		_, removed := clientset.Discovery().ServerResourcesForGroupVersion("policy/v1beta1")
		watch, err := clientset.CoreV1().Pods("default").Watch(ctx, metav1.ListOptions{TimeoutSeconds: ptr.To[int64](5)})
		if err != nil {
			return done(err)
		}
		start := time.Now()
		<-watch.ResultChan()
		got = fmt.Sprint(review.Status.Allowed, current, apierrors.IsNotFound(removed), time.Since(start))
		return becomesReady(ctx, c, w)
	})
	s.Skip = only(crashtest.Crashes)
	if report := crashtest.Run(t, s); got != "true <nil> true 5s" || report.Writes != 2 {
		t.Errorf("got %q, in %d writes", got, report.Writes)
	}
}
