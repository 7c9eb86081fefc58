//go:build unix

package tutorial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

var errOtherOutput = errors.New("the output differs")

// A shell runs the page's commands. Of a block's state, only the working directory carries over to the next.
type shell struct {
	dir     string
	env     []string
	scratch string
	running *process // in the reader's second terminal
}

// A process is one sh block, in a process group of its own.
type process struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func (sh *shell) start(ctx context.Context, script string) (*process, error) {
	log, err := os.CreateTemp(sh.scratch, "output")
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	p := &process{cmd: cmd, log: log.Name(), ended: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = sh.dir, sh.env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return p.signal(syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the result.
		_ = log.Close()
		close(p.ended)
	}()
	return p, nil
}

func (p *process) signal(signal syscall.Signal) error {
	return syscall.Kill(-p.cmd.Process.Pid, signal)
}

func (p *process) output() string {
	data, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) expectExit(status int) error {
	<-p.ended
	if state := p.cmd.ProcessState; state.ExitCode() != status {
		return fmt.Errorf("got %s, want exit status %d. It printed:\n%s", state, status, p.output())
	}
	return nil
}

func (p *process) expectOutput(shown string) error {
	if output := p.output(); !shows(shown, output) {
		return fmt.Errorf("%w. The page shows:\n%s\nbut it printed:\n%s", errOtherOutput, shown, output)
	}
	return nil
}

func (sh *shell) run(ctx context.Context, s step, status int) error {
	record := filepath.Join(sh.scratch, "directory")
	p, err := sh.start(ctx, fmt.Sprintf("trap 'pwd >%q' EXIT\n%s", record, s.Text))
	if err != nil {
		return err
	}
	if err := p.expectExit(status); err != nil {
		return err
	}
	dir, err := os.ReadFile(record)
	if err != nil {
		return err
	}
	sh.dir = strings.TrimSuffix(string(dir), "\n")
	return p.expectOutput(s.Output)
}

func (sh *shell) runInBackground(ctx context.Context, s step) error {
	if sh.running != nil {
		return errors.New("the second terminal is still busy")
	}
	p, err := sh.start(ctx, s.Text)
	if err != nil {
		return err
	}
	sh.running = p
	// On a timeout, expectOutput says more than the poll's own error.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return p.hasEnded() || shows(s.Output, p.output()), nil
	})
	return p.expectOutput(s.Output)
}

func (sh *shell) interrupt() error {
	p := sh.running
	if p == nil {
		return errors.New("nothing runs in the second terminal")
	}
	if p.hasEnded() {
		return errors.New("the command in the second terminal has ended by itself")
	}
	if err := p.signal(syscall.SIGINT); err != nil {
		return err
	}
	sh.running = nil
	return p.expectExit(0)
}
