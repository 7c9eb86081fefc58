// Package shapes_test tests the statuses that have no summary which the guard computes afresh in every reconcile.
package shapes_test

import (
	"testing"

	"github.com/statusguard/statusguard/test/core/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
