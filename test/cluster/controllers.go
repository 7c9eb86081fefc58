package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// controllers are those of workloads and claims. With no scheduler, Pods get no node, and so go at once when deleted.
var controllers = []string{"deployment", "replicaset", "statefulset", "daemonset", "job", "garbagecollector", "persistentvolume-binder", "pvc-protection"}

// StartControllers runs kube-controller-manager, from KUBEBUILDER_ASSETS, against
// a full server. It listens on no port. [Cluster.Stop] ends it, and stop does so earlier.
func (c *Cluster) StartControllers(ctx context.Context) (stop func() error, _ error) {
	log, err := os.CreateTemp(c.dir, "controllers")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(os.Getenv(assetsVariable), "kube-controller-manager"),
		"--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(controllers, ","), "--leader-elect=false",
		"--bind-address=127.0.0.1", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000",
		"--flex-volume-plugin-dir="+filepath.Join(c.dir, "plugins"))
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting kube-controller-manager: %w", err), log.Close())
	}
	stop = sync.OnceValue(func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // which reports the kill
		return errors.Join(err, log.Close())
	})
	c.onStop(stop)
	if err := c.awaitControllers(ctx); err != nil {
		output, _ := os.ReadFile(log.Name())
		return nil, errors.Join(fmt.Errorf("kube-controller-manager does no work: %w\n%s", err, output), stop())
	}
	return stop, nil
}

// awaitControllers returns once a Deployment with no Pods has been observed.
func (c *Cluster) awaitControllers(ctx context.Context) error {
	admin, err := client.New(c.Config, client.Options{})
	if err != nil {
		return err
	}
	labels := map[string]string{"app": "probe"}
	probe := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, GenerateName: "probe-"}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe"}}}},
	}}
	if err := admin.Create(ctx, probe); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := admin.Get(ctx, client.ObjectKeyFromObject(probe), probe)
		return probe.Status.ObservedGeneration > 0, err
	})
}
