package ecosystem

import (
	"context"
	"net"
	"sync"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
)

// wire is a path to one of the test's servers. Cutting it closes its
// connections and refuses new ones, as a server that stops does.
type wire struct {
	config *rest.Config

	mutex sync.Mutex
	up    context.Context
	cut   context.CancelFunc
}

func newWire(t *testing.T, to server) *wire {
	w := &wire{config: rest.CopyConfig(to.Config)}
	w.config.Dial = w.dial
	w.mend()
	t.Cleanup(func() { w.cut() })
	return w
}

func (w *wire) mend() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.up, w.cut = context.WithCancel(context.Background())
}

func (w *wire) dial(ctx context.Context, network, address string) (net.Conn, error) {
	w.mutex.Lock()
	up := w.up
	w.mutex.Unlock()
	if up.Err() != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(up, func() { _ = conn.Close() })
	return wiredConn{conn, up}, nil
}

// wiredConn fails from the moment of the cut, before the close has run.
type wiredConn struct {
	net.Conn
	up context.Context
}

func (c wiredConn) Write(data []byte) (int, error) {
	if c.up.Err() != nil {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(data)
}
