package soak

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The test binary becomes the operator when it finds its settings in this variable.
const settingsVariable = "SOAK_OPERATOR"

func TestMain(m *testing.M) {
	text := os.Getenv(settingsVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	var s settings
	err := json.Unmarshal([]byte(text), &s)
	switch {
	case err != nil:
	case s.OwnConditions:
		err = runOperator[ownCondition](s)
	default:
		err = runOperator[metav1.Condition](s)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// tally counts what has happened, by name.
type tally struct {
	mutex  sync.Mutex
	counts map[string]int
}

func newTally() *tally { return &tally{counts: map[string]int{}} }

func (t *tally) count(what string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.counts[what]++
}

func (t *tally) snapshot() map[string]int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return maps.Clone(t.counts)
}

// replica is one process of the operator.
type replica struct {
	command  *exec.Cmd
	listener *httptest.Server
	input    io.Writer
	stderr   bytes.Buffer
	exited   chan struct{}

	// passes counts the lines that the trace has printed.
	passes *tally
	// requests have ended, and writing counts the writes that are in flight.
	requests, writing atomic.Int64
	// doomed has the process killed at its next payment, before it gets the reply.
	doomed atomic.Bool
	death  sync.Once
	// diedWriting and diedPaying say what it was doing when it was killed.
	diedWriting, diedPaying bool
}

// startReplica sends a tick, if there is room for it, whenever a request has ended.
func startReplica(t *testing.T, g *gateway, s settings, ticks chan<- struct{}) *replica {
	binary, err := os.Executable()
	check(t, err)
	r := &replica{command: exec.Command(binary), exited: make(chan struct{}), passes: newTally()}
	r.listener = httptest.NewServer(g.handler(r))
	s.Gateway = r.listener.URL
	text, err := json.Marshal(s)
	check(t, err)
	r.command.Env = append(os.Environ(), settingsVariable+"="+string(text))
	r.command.Stderr = &r.stderr
	r.input, err = r.command.StdinPipe()
	check(t, err)
	output, err := r.command.StdoutPipe()
	check(t, err)
	check(t, r.command.Start())
	go func() {
		defer close(r.exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "pass ") {
				r.passes.count(lines.Text() + "\n")
				continue
			}
			r.requests.Add(1)
			g.tally.count(lines.Text())
			select {
			case ticks <- struct{}{}:
			default:
			}
		}
		_ = r.command.Wait() // kill looks at how it ended
	}()
	t.Cleanup(r.stop)
	return r
}

// paid is called when the bank has taken a payment, and has not yet replied.
func (r *replica) paid() {
	if r.doomed.Load() {
		r.signal(true)
	}
}

func (r *replica) signal(paying bool) {
	r.death.Do(func() {
		r.diedWriting, r.diedPaying = r.writing.Load() > 0, paying
		_ = r.command.Process.Kill() // fails only if it has ended
	})
}

// stop returns once the process has ended, and its last writes have landed.
func (r *replica) stop() {
	r.signal(false)
	<-r.exited
	r.listener.Close()
}

// kill fails the test unless it is SIGKILL that ends the process.
func (r *replica) kill(t *testing.T) {
	r.stop()
	if r.command.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the operator ended by itself: %v\n%s", r.command.ProcessState, &r.stderr)
	}
}

// stacks ends the process, and returns what its goroutines were doing.
func (r *replica) stacks() string {
	_ = r.command.Process.Signal(syscall.SIGQUIT) // fails only if it has ended
	<-r.exited
	return r.stderr.String()
}

func (r *replica) ended() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}

// mustRun fails the test if the process has ended.
func (r *replica) mustRun(t *testing.T) {
	if r.ended() {
		t.Fatalf("the operator ended: %v\n%s", r.command.ProcessState, &r.stderr)
	}
}

func (r *replica) endFaults(t *testing.T) {
	_, err := fmt.Fprintln(r.input)
	check(t, err)
}
