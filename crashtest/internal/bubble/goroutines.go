package bubble

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// synctest.Wait never returns while a goroutine waits for a sync.Mutex. A stack dump is the only other way to
// learn that nothing in a bubble can run.

type activity int

const (
	// running includes a goroutine that is about to run, or is busy in the runtime.
	running activity = iota
	// blocked means that only another goroutine of the bubble, or its clock, can wake it.
	blocked
	locked
	outside
)

type goroutine struct {
	bubble     string
	activity   activity
	stack      []byte
	id, parent string
}

var buffers = sync.Pool{New: func() any { return &[]byte{} }}

// lastDump is the size of the latest one, which says what the next will cost.
var lastDump atomic.Int64

// inspect calls visit for every other goroutine of the process, and returns the size of the dump.
func inspect(visit func(goroutine)) int {
	buffer, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	size := runtime.Stack(*buffer, true)
	for size == len(*buffer) {
		*buffer = make([]byte, max(4*size, 256<<10))
		size = runtime.Stack(*buffer, true)
	}
	lastDump.Store(int64(size))
	_, others, _ := bytes.Cut((*buffer)[:size], []byte("\n\n"))
	for stack := range bytes.SplitSeq(others, []byte("\n\n")) {
		visit(parse(stack))
	}
	return size
}

// parse reads a header such as "goroutine 7 [sync.Mutex.Lock, 2 minutes, synctest bubble 1]:".
func parse(stack []byte) goroutine {
	line, _, _ := bytes.Cut(stack, []byte("\n"))
	_, header, _ := strings.Cut(string(line), "[")
	g := goroutine{stack: stack}
	if _, id, found := strings.Cut(header, "synctest bubble "); found {
		g.bubble = id[:len(id)-len(strings.TrimLeft(id, "0123456789"))]
	}
	switch {
	case hasAnyPrefix(header, "runnable", "running", "syscall", "preempted", "copystack"):
		// Go 1.25.0 also calls these durable, if their last wait was.
	case strings.Contains(header, "(durable)"):
		g.activity = blocked
	case hasAnyPrefix(header, "sync.Mutex.", "sync.RWMutex."):
		g.activity = locked
	case hasAnyPrefix(header, "chan ", "select", "IO wait", "sync.", "sleep"):
		g.activity = outside
	}
	return g
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

// Current names the bubble of the calling goroutine, and is "" outside any.
func Current() string {
	var header [128]byte
	return parse(header[:runtime.Stack(header[:], false)]).bubble
}

// place names the innermost function that is not Go's own, with its file and line.
func (g goroutine) place() string {
	lines := strings.Split(string(g.stack), "\n")
	for i := 1; i+1 < len(lines); i += 2 {
		if !hasAnyPrefix(lines[i], "runtime.", "sync.", "internal/", "time.", "net.") {
			file, _, _ := strings.Cut(strings.TrimSpace(lines[i+1]), " +0x")
			return lines[i][:max(strings.LastIndex(lines[i], "("), 0)] + " (" + file + ")"
		}
	}
	return "an unknown place"
}

// AwaitIdle returns once every other goroutine of the bubble is blocked, and reports whether one waits for a
// lock. Unlike synctest.Wait it stops the whole process for each look.
func (b *Bubble) AwaitIdle() (contended bool) {
	id := *b.id.Load()
	for looks, sawLock := 0, false; ; looks++ {
		for range 8 {
			runtime.Gosched()
		}
		var (
			seen      [outside + 1]bool
			strangers []goroutine
		)
		size := inspect(func(g goroutine) {
			if seen[g.activity] = seen[g.activity] || g.bubble == id; g.bubble == "" {
				strangers = append(strangers, g.withFamily())
			}
		})
		idle := !seen[running] && !seen[outside] && (looks >= maxDoubts || !mayHideMember(strangers))
		// A goroutine of another test may hold a lock for an instant, so one look does not prove that wait.
		if idle && (!seen[locked] || sawLock) {
			return seen[locked]
		}
		if sawLock = idle; !idle && (looks >= 4 || size > largeDump) {
			b.Pause(nil)
		}
	}
}

// maxDoubts keeps a busy goroutine of another test from being waited for without end.
const maxDoubts = 200

// mayHideMember looks at the goroutines that a dump puts in no bubble. One of a bubble is shown so while it helps
// the garbage collector, but then its parent is not among them.
func mayHideMember(strangers []goroutine) bool {
	return slices.ContainsFunc(strangers, func(g goroutine) bool {
		return g.activity == running && g.parent != "" && !slices.ContainsFunc(strangers, func(other goroutine) bool { return other.id == g.parent })
	})
}

// withFamily fills in id and parent. A goroutine in a system call is given no parent: it may stay there for good.
func (g goroutine) withFamily() goroutine {
	id, rest, _ := bytes.Cut(bytes.TrimPrefix(g.stack, []byte("goroutine ")), []byte(" "))
	g.id = string(id)
	if g.activity == running && !bytes.HasPrefix(rest, []byte("[syscall")) {
		_, parent, _ := bytes.Cut(rest, []byte(" in goroutine "))
		parent, _, _ = bytes.Cut(parent, []byte("\n"))
		g.parent = string(parent)
	}
	return g
}

// largeDump takes about a millisecond to write.
const largeDump = 128 << 10
