package scheduler

import (
	"slices"
	"testing"
)

func TestOnlyATasksOwnGoroutineIsMarked(t *testing.T) {
	var got []bool
	_ = onOwnGoroutine(func() error {
		child := make(chan bool)
		go func() { child <- isOwnGoroutine() }()
		got = append(got, isOwnGoroutine(), <-child, isOwnGoroutine())
		return nil
	})
	if got, want := append(got, isOwnGoroutine()), []bool{true, false, true, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
