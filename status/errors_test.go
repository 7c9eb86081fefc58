package status_test

import (
	"errors"
	"testing"

	"github.com/statusguard/statusguard/status"
)

func TestTheTextOfAFailureSaysEachPartOnce(t *testing.T) {
	cause := errors.New("503")
	for _, c := range []struct {
		message string
		cause   error
		want    string
	}{
		{"", nil, "Down"},
		{"it is down", nil, "it is down"},
		{"", cause, "503"},
		{"503", cause, "503"},
		{"it is down", cause, "it is down ⟦cause: 503⟧"},
	} {
		if got := status.Failure("Down", c.message, c.cause).Error(); got != c.want {
			t.Errorf("with the message %q and the cause %v, got %q, want %q", c.message, c.cause, got, c.want)
		}
	}
}
