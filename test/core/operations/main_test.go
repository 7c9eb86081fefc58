// Package operations_test tests operations and their in-progress markers.
package operations_test

import (
	"testing"

	"github.com/statusguard/statusguard/test/core/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
