package model

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/test/cluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first run, or 0 for a random one")
	runs      = flag.Uint64("runs", 64, "how many runs to make")

	server *cluster.Cluster
	admin  client.Client
)

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background()); err != nil {
		panic(err)
	}
	defer func() {
		if err := server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}()
	if err = server.InstallCRDs(context.Background(), crds()...); err != nil {
		panic(err)
	}
	server.Config.WarningHandlerWithContext = rest.NoWarnings{} // of each key that a CRD prunes
	if admin, err = client.New(server.Config, client.Options{}); err != nil {
		panic(err)
	}
	m.Run()
}

func TestPromiseHoldsOnAHostileServer(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 32)
	}
	t.Logf("seeds %d to %d", first, first+*runs-1)
	for seed := first; seed < first+*runs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			for range 6 {
				w.hostilePeriod()
				if w.rand.IntN(2) == 0 {
					w.wantRecovery()
				}
			}
			w.wantRecovery()
			w.wantDroppedFieldAfterARestart()

			w.must(admin.Delete(t.Context(), w.stored().DeepCopy()))
			w.observe()
			w.hostilePeriod()
			w.wantRelease()
		})
	}
}
