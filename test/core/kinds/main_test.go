// Package kinds_test tests condition types, shapes of status, and generations, on current and old CRDs.
package kinds_test

import (
	"testing"

	"github.com/statusguard/statusguard/test/core/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
