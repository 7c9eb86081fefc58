package reentrancy

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/statusguard/statusguard/internal/ids"
)

// maxPayloadBytes is the most that a payload may take as JSON, or a codec may
// return. All of an object's annotations share 256 KiB.
const maxPayloadBytes = 4096

const (
	resumableVersion  = 1
	atMostOnceVersion = 2
)

// Codec stores markers in a format that your operator already uses, so that its
// older versions can still read them. Such a marker's ID is derived from the
// object's UID, the key and the start time. It names no owner, so it cannot show
// as [Inherited].
type Codec[P any] struct {
	Encode func(start time.Time, payload P) (string, error)
	Decode func(value string) (start time.Time, payload P, err error)
}

// storedResumable is format version 1. It must stay readable for good.
type storedResumable struct {
	Version int `json:"v"`
	storedRun
}

// storedAtMostOnce is format version 2, which must too. The run is nested, so
// that no codec of an older operator finds a start time in it and resumes it.
type storedAtMostOnce struct {
	Version int        `json:"v"`
	Run     *storedRun `json:"atMostOnce"`
}

type storedRun struct {
	ID         string          `json:"id"`
	Start      time.Time       `json:"start"`
	OwnerUID   types.UID       `json:"ownerUID"`
	Generation int64           `json:"generation"`
	Payload    json.RawMessage `json:"payload,omitempty"`
}

// format reads and writes the markers under one key.
type format[P any] struct {
	key   string
	codec *Codec[P]
	// atMostOnce chooses the version to write. Both are always read.
	atMostOnce bool
}

// encode returns the annotation for a new marker.
func (f format[P]) encode(m Marker[P]) (string, error) {
	if f.codec != nil {
		value, err := f.codec.Encode(m.Start, m.Payload)
		return value, errors.Join(err, checkSize(len(value)))
	}
	payload, err := json.Marshal(&m.Payload) // some marshalers need a pointer
	if err = errors.Join(err, checkSize(len(payload))); err != nil {
		return "", err
	}
	run := storedRun{m.ID, m.Start, m.OwnerUID, m.Generation, payload}
	var stored any = storedResumable{resumableVersion, run}
	if f.atMostOnce {
		stored = storedAtMostOnce{atMostOnceVersion, &run}
	}
	value, err := json.Marshal(stored)
	return string(value), err
}

// isAtMostOnce reports whether a value is in format version 2, readable or not.
func isAtMostOnce(value string) bool {
	var head struct {
		Version int             `json:"v"`
		Run     json.RawMessage `json:"atMostOnce"`
	}
	return json.Unmarshal([]byte(strings.TrimSpace(value)), &head) == nil && head.Version == atMostOnceVersion && head.Run != nil
}

func checkSize(size int) error {
	if size > maxPayloadBytes {
		return fmt.Errorf("the payload takes %d bytes and the limit is %d: keep the data elsewhere and put a reference to it in the payload", size, maxPayloadBytes)
	}
	return nil
}

// adopt returns a readable version 1 value with the owner and the start of as. It keeps
// keys, in the payload too, that this build does not know.
func adopt[P any](value string, as Marker[P]) (string, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal([]byte(strings.TrimSpace(value)), &keys); err != nil {
		return "", err
	}
	keys["ownerUID"], _ = json.Marshal(as.OwnerUID)
	keys["generation"], _ = json.Marshal(as.Generation)
	keys["start"], _ = json.Marshal(as.Start)
	adopted, err := json.Marshal(keys)
	return string(adopted), err
}

// parse reads an annotation of the object with the given UID.
func (f format[P]) parse(value string, uid types.UID) (Marker[P], error) {
	value = strings.TrimSpace(value)
	var codecErr error
	if f.codec != nil && !isAtMostOnce(value) {
		start, payload, err := f.codec.Decode(value)
		if err == nil && !start.IsZero() {
			return f.derived(uid, start, payload), nil
		}
		if codecErr = err; err == nil {
			codecErr = errors.New("it has no start time")
		}
	}
	var head struct {
		Version *int `json:"v"`
	}
	syntax := json.Unmarshal([]byte(value), &head)
	var none P
	switch start, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Trim(value, `"'`))); {
	case err == nil:
		return f.derived(uid, start, none), nil
	case syntax == nil && head.Version != nil:
		return f.parseVersioned(value, *head.Version)
	case value == "":
		return Marker[P]{}, errors.New("it is empty")
	case codecErr != nil:
		return Marker[P]{}, fmt.Errorf("the codec cannot read it: %w", codecErr)
	case !strings.HasPrefix(value, "{"):
		return Marker[P]{}, errors.New("it is neither a JSON object nor an RFC 3339 time")
	case syntax != nil:
		return Marker[P]{}, fmt.Errorf("its JSON is broken: %w", syntax)
	}
	return Marker[P]{}, errors.New(`its JSON has no format version "v", and the operation has no codec`)
}

func (f format[P]) parseVersioned(value string, version int) (Marker[P], error) {
	var s storedRun
	var into any = &s
	switch {
	case version == resumableVersion:
	case version != atMostOnceVersion:
		return Marker[P]{}, fmt.Errorf("it has format version %d, and this operator reads only versions 1 and 2: a newer release wrote it, so upgrade the operator rather than remove it", version)
	case !isAtMostOnce(value):
		return Marker[P]{}, errors.New(`it has format version 2, but no "atMostOnce"`)
	default:
		into = &storedAtMostOnce{Run: &s}
	}
	switch err := json.Unmarshal([]byte(value), into); {
	case err != nil:
		return Marker[P]{}, fmt.Errorf("its JSON is broken: %w", err)
	case len(validation.IsDNS1123Label(s.ID)) > 0:
		return Marker[P]{}, errors.New(`its "id" is missing or unfit for a name`)
	case s.Start.IsZero():
		return Marker[P]{}, errors.New("it has no start time")
	}
	m := Marker[P]{Key: f.key, ID: s.ID, Start: s.Start.UTC(), OwnerUID: s.OwnerUID, Generation: s.Generation}
	if len(s.Payload) > 0 {
		if err := json.Unmarshal(s.Payload, &m.Payload); err != nil {
			return Marker[P]{}, fmt.Errorf("its payload does not fit: %w", err)
		}
	}
	return m, nil
}

// derived makes a marker from a format with no ID. Children are named after the
// ID, so the derivation is part of the stored format.
func (f format[P]) derived(uid types.UID, start time.Time, payload P) Marker[P] {
	id := ids.Derived(fmt.Appendf(nil, "%s\n%s\n%d", uid, f.key, start.Unix()))
	return Marker[P]{Key: f.key, ID: id, Start: start.UTC(), Payload: payload}
}
