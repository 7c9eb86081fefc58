// Package finalizers_test tests finalizers and deletion.
package finalizers_test

import (
	"testing"

	"github.com/statusguard/statusguard/test/core/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
