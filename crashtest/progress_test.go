package crashtest_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"github.com/statusguard/statusguard/crashtest"
)

// slowAtFirst has a first run that takes ten seconds of real time. It spins, since a sleep would be virtual.
func slowAtFirst(t *testing.T) crashtest.Scenario {
	t.Helper()
	var over atomic.Bool
	begun := make(chan struct{})
	go func() {
		select {
		case <-begun:
			time.Sleep(10 * time.Second)
			over.Store(true)
		case <-t.Context().Done():
		}
	}()
	s := scenario(becomesReady)
	s.Reset = sync.OnceFunc(func() {
		close(begun)
		for !over.Load() {
			runtime.Gosched()
		}
	})
	return s
}

type transcript struct {
	crashtest.TestingT
	text strings.Builder
}

func (l *transcript) Logf(format string, args ...any) { fmt.Fprintf(&l.text, format+"\n", args...) }

func TestALongSearchLogsItsProgress(t *testing.T) {
	const progress = "crashtest: 1 run and 0 failures so far"
	t.Run("Run", func(t *testing.T) {
		t.Parallel()
		log := &transcript{TestingT: t}
		crashtest.Run(log, slowAtFirst(t))
		wantText(t, log.text.String(), progress)
	})
	t.Run("Explore", func(t *testing.T) {
		t.Parallel()
		log := &transcript{TestingT: t}
		logger := funcr.New(func(_, line string) { log.Logf("%s", line) }, funcr.Options{})
		if _, err := crashtest.Explore(logr.NewContext(t.Context(), logger), slowAtFirst(t)); err != nil {
			t.Fatal(err)
		}
		wantText(t, log.text.String(), progress)
	})
}
