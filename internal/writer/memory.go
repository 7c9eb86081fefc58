package writer

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
)

// A record lasts between one and two of these after its last use. A manager's resync
// comes every ten hours, and a daily one may come a little late.
const memoryPeriod = 25 * time.Hour

// record is all that is remembered of one object. It is only ever a hint: with no
// record, the next pass checks its copy against the server.
type record struct {
	version string // the newest resourceVersion known from the server
	// rewords limits writes that change only wording. It is nil until the first.
	rewords     *rate.Limiter
	differences diff.Differences
	limits      *limits // nil unless the server has refused a condition
	echoes      *Echoes
	history     History
	// outcome is a hash of the last one that was stored, if the guard needs it.
	outcome uint16
	// summary is a hash of the summary that the guard last wrote, and restored counts
	// the writes in a row that put it back after someone else had changed it.
	summary, restored uint8
	// unsure is set when a write got no answer. Any copy from the server settles it.
	unsure bool
	// startLive makes the next pass start on a live read.
	startLive bool
}

// History is how an object's latest passes ended.
type History struct {
	// Unfinished counts the passes in a row that ended in a conflict or could not
	// store their status.
	Unfinished uint8
	// Unsettled is set if the last pass failed or waited.
	Unsettled bool
	// PausedLate is set if it flushed and then paused, so a flush does not show that a pause is over.
	PausedLate bool
}

// Echoes is a series of passes that each began on the write of the one before. It is
// never edited.
type Echoes struct {
	// Version is the resourceVersion that the last one left.
	Version string
	Count   int
	// Until is when the next may run.
	Until time.Time
}

// Memory keeps records in two maps and drops the older each period. Unlike
// deleting keys, that gives the space back. No timer runs while it is empty.
//
// It is safe for concurrent use, and the zero value is empty. A nil Memory
// remembers nothing, and serves only for writes of metadata.
type Memory struct {
	mutex         sync.Mutex
	recent, older map[types.UID]record
	// zeros are what the schema has been seen to require or refuse. The map is
	// replaced, never edited.
	zeros diff.Zeros
}

// Key identifies an object across its versions.
func Key(obj client.Object) types.UID {
	if uid := obj.GetUID(); uid != "" {
		return uid
	}
	return types.UID(obj.GetNamespace() + "/" + obj.GetName()) // a fake client sets none
}

func (m *Memory) get(obj client.Object) record {
	if m == nil {
		return record{}
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.lookup(Key(obj))
}

// lookup renews the record that it finds.
func (m *Memory) lookup(key types.UID) record {
	r, ok := m.older[key]
	if !ok {
		return m.recent[key]
	}
	delete(m.older, key)
	m.put(key, r)
	return r
}

func (m *Memory) put(key types.UID, r record) {
	if m.recent == nil {
		if m.older == nil {
			time.AfterFunc(memoryPeriod, m.rotate)
		}
		m.recent = map[types.UID]record{}
	}
	m.recent[key] = r
}

func (m *Memory) forget(obj client.Object) {
	if m == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	delete(m.recent, Key(obj))
	delete(m.older, Key(obj))
}

func (m *Memory) update(obj client.Object, edit func(*record)) {
	if m == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	key := Key(obj)
	r := m.lookup(key)
	edit(&r)
	m.put(key, r)
}

func (m *Memory) rotate() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.older, m.recent = m.recent, nil; m.older != nil {
		time.AfterFunc(memoryPeriod, m.rotate)
	}
}

// learnZeros adds to what is known of the schema, and returns all of it.
func (m *Memory) learnZeros(learned diff.Zeros) diff.Zeros {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(learned) > 0 {
		zeros := diff.Zeros{}
		maps.Copy(zeros, m.zeros)
		maps.Copy(zeros, learned)
		m.zeros = zeros
	}
	return m.zeros
}

// Writes that change only wording: this many at once, then one an interval.
const (
	rewordBurst    = 3
	RewordInterval = time.Minute
)

// mayReword takes one from obj's allowance of message changes, if any is left.
// Each write wakes the controller, so without a limit, error text that differs
// every time would turn backoff into a hot loop.
func (m *Memory) mayReword(obj client.Object) (allowed bool) {
	m.update(obj, func(r *record) {
		if r.rewords == nil {
			r.rewords = rate.NewLimiter(rate.Every(RewordInterval), rewordBurst)
		}
		allowed = r.rewords.Allow()
	})
	return allowed
}
