// Quickstart runs a small operator against a real API server, kills it in
// mid-reconcile, makes one fail, and checks every version of the object that gets
// stored. The operator is operator.go; the rest is the demonstration.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/statusguard/statusguard/test/cluster"
)

func main() {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	var err error
	if folder := os.Getenv(cloudVariable); folder != "" {
		err = runOperator(ctx, os.Args[1], cloud(folder))
	} else {
		err = run(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	flags := flag.NewFlagSet("quickstart", flag.ContinueOnError)
	kubeconfig := flags.String("kubeconfig", "", "run on the cluster in this `file`, adding and then removing one CRD (default: an embedded API server)")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: the only option is --kubeconfig", flags.Arg(0))
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()

	d := &demo{out: out, began: time.Now(), kubeconfig: *kubeconfig}
	if d.kubeconfig == "" {
		d.say("starting an embedded API server")
		var server *cluster.Cluster
		if server, err = cluster.StartEmbedded(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, server.Stop()) }()
		d.kubeconfig = server.Kubeconfig
	}
	return d.run(ctx)
}
