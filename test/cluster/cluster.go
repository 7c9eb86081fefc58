// Package cluster starts a real Kubernetes API server on loopback, for tests
// and examples.
//
// The embedded server is etcd and apiextensions-apiserver inside the calling
// process. It needs nothing but Go and treats custom resources exactly as a
// cluster does, but serves no built-in kinds. When KUBEBUILDER_ASSETS names a
// folder with kube-apiserver, etcd and kubectl, [Start] runs those instead.
// Neither runs any controller, so nothing collects garbage, until
// [Cluster.StartControllers] adds them to a full server.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const assetsVariable = "KUBEBUILDER_ASSETS"

// Cluster is a running API server.
type Cluster struct {
	// Config reaches the server as an administrator, with no rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file that says the same as Config.
	Kubeconfig string
	// Full is true for a kube-apiserver, which has built-in kinds and RBAC.
	Full bool

	dir   string
	stops []func() error
}

// Start runs a full kube-apiserver if KUBEBUILDER_ASSETS is set, and the
// embedded server otherwise. The context bounds only the start; call
// [Cluster.Stop] when done.
func Start(ctx context.Context) (*Cluster, error) { return StartWithout(ctx) }

// StartWithout is [Start] with some admission plugins of a full server turned off.
func StartWithout(ctx context.Context, plugins ...string) (*Cluster, error) {
	if os.Getenv(assetsVariable) == "" {
		return StartEmbedded(ctx)
	}
	return start(ctx, func(c *Cluster, _ context.Context) error { return c.startFull(plugins) })
}

// StartEmbedded runs the embedded server, whatever the environment says.
func StartEmbedded(ctx context.Context) (*Cluster, error) {
	return start(ctx, (*Cluster).startEmbedded)
}

func start(ctx context.Context, launch func(*Cluster, context.Context) error) (*Cluster, error) {
	silence()
	dir, err := os.MkdirTemp("", "cluster")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	c.onStop(func() error { return os.RemoveAll(dir) })
	if err = launch(c, ctx); err == nil {
		c.Config.QPS = -1
		err = c.writeKubeconfig()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting an API server: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) startFull(withoutPlugins []string) error {
	// An explicit false keeps USE_EXISTING_CLUSTER from reaching a real cluster.
	env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute}
	if len(withoutPlugins) > 0 {
		env.ControlPlane.GetAPIServer().Configure().Append("disable-admission-plugins", withoutPlugins...)
	}
	config, err := env.Start()
	if err != nil {
		return fmt.Errorf("with %s=%s: %w", assetsVariable, os.Getenv(assetsVariable), err)
	}
	c.onStop(env.Stop)
	c.Config, c.Full = config, true
	return nil
}

func (c *Cluster) onStop(stop func() error) { c.stops = append(c.stops, stop) }

// Stop ends the server and removes its files. A second call does nothing.
func (c *Cluster) Stop() error {
	var errs []error
	for _, stop := range slices.Backward(c.stops) {
		errs = append(errs, stop())
	}
	c.stops = nil
	return errors.Join(errs...)
}

// Kubectl returns a kubectl command aimed at this cluster. The program comes
// from KUBEBUILDER_ASSETS, so it exists only when Full is true.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	own := []string{"--kubeconfig", c.Kubeconfig, "--cache-dir", filepath.Join(c.dir, "kubectl")}
	return exec.CommandContext(ctx, filepath.Join(os.Getenv(assetsVariable), "kubectl"), append(own, args...)...)
}

func (c *Cluster) writeKubeconfig() error {
	const name = "loopback"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server:                   c.Config.Host,
			CertificateAuthorityData: c.Config.CAData,
			TLSServerName:            c.Config.ServerName,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token:                 c.Config.BearerToken,
			ClientCertificateData: c.Config.CertData,
			ClientKeyData:         c.Config.KeyData,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, c.Kubeconfig)
}
