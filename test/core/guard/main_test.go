// Package guard_test tests the guard: baselines, outcomes, options, and what a function may do to its object.
package guard_test

import (
	"testing"

	"github.com/statusguard/statusguard/test/core/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
