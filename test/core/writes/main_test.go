// Package writes_test tests writes on a server that alters and refuses them, lags, and has other writers.
package writes_test

import (
	"testing"

	"github.com/statusguard/statusguard/test/core/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
