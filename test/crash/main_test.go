// Package crash tests crashtest against a real API server, and the library with crashtest.
package crash

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

var (
	server *cluster.Cluster
	seeds  = flag.Int("seeds", 1, "how many sequences of operations the differential test sends for each kind")
	pairs  = flag.Int("pairs", 300, "how many pairs of faults each library scenario gets, or -1 for all")
)

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	ctx := context.Background()
	// These change what is stored, and the server in memory has no admission plugins.
	if server, err = cluster.StartWithout(ctx, "Priority", "DefaultTolerationSeconds", "StorageObjectInUseProtection", "PersistentVolumeClaimResize"); err != nil {
		return 0, err
	}
	if err = server.InstallCRDs(ctx, v1.CRDs()...); err == nil {
		code = m.Run()
	}
	if stopErr := server.Stop(); err == nil {
		err = stopErr
	}
	return code, err
}
