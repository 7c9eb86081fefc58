package reentrancy

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
)

type payload struct {
	Machine string `json:"machine"`
}

const version1 = `{"v":1,"id":"k5q2m7xw3hd4ab6c","start":"2026-01-02T03:04:05Z","ownerUID":"6f1c","generation":3,"payload":{"machine":"m1"}}`

var (
	native = format[payload]{key: "example.com/remediation"}
	start  = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
)

// Users have these values stored. Never edit them: add a version instead.
func TestFormatVersion1IsPinned(t *testing.T) {
	want := Marker[payload]{Key: native.key, ID: "k5q2m7xw3hd4ab6c", Start: start, OwnerUID: "6f1c", Generation: 3, Payload: payload{"m1"}}
	if got, err := native.encode(want); got != version1 || err != nil {
		t.Errorf("encoded as %s, %v", got, err)
	}
	got, err := native.parse(version1, "6f1c")
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, bare := range []string{"2026-01-02T03:04:05Z", ` "2026-01-02t05:04:05+02:00" `} {
		got, err := native.parse(bare, "6f1c")
		if diff := cmp.Diff(Marker[payload]{Key: native.key, ID: "slec3ogptx6cxu6c", Start: start}, got); diff != "" || err != nil {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

const version2 = `{"v":2,"atMostOnce":{"id":"k5q2m7xw3hd4ab6c","start":"2026-01-02T03:04:05Z","ownerUID":"6f1c","generation":3,"payload":{"machine":"m1"}}}`

func TestFormatVersion2IsPinned(t *testing.T) {
	want := Marker[payload]{Key: native.key, ID: "k5q2m7xw3hd4ab6c", Start: start, OwnerUID: "6f1c", Generation: 3, Payload: payload{"m1"}}
	once := format[payload]{key: native.key, atMostOnce: true}
	if got, err := once.encode(want); got != version2 || err != nil {
		t.Errorf("encoded as %s, %v", got, err)
	}
	greedy := format[payload]{key: native.key, codec: &Codec[payload]{
		Decode: func(string) (time.Time, payload, error) { return start, payload{}, nil },
	}}
	for name, reader := range map[string]format[payload]{"at most once": once, "at least once": native, "with a codec that takes anything": greedy} {
		got, err := reader.parse(version2, "6f1c")
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	if !isAtMostOnce(" "+version2+"\n") || isAtMostOnce(version1) || isAtMostOnce(`{"v":2,"start":"a codec's own"}`) {
		t.Error("the mode is misread")
	}
	if got, want := []string{answerSuffix, string(happened), string(didNotHappen)}, []string{".outcome", "happened", "did-not-happen"}; !cmp.Equal(got, want) {
		t.Errorf("answers are stored with %q", got)
	}
}

// A release that knows only version 1 resumes a value in three cases: its codec
// finds a start time, the value is a time, or "v" is 1.
func TestOlderReleaseFindsNothingToResumeInVersion2(t *testing.T) {
	value, err := format[payload]{atMostOnce: true}.encode(Marker[payload]{ID: "abcdefghijklmnop", Start: start})
	var keys map[string]json.RawMessage
	if err = errors.Join(err, json.Unmarshal([]byte(value), &keys)); err != nil {
		t.Fatal(err)
	}
	if string(keys["v"]) != "2" {
		t.Errorf(`"v" is %s`, keys["v"])
	}
	for key, raw := range keys {
		if json.Unmarshal(raw, new(time.Time)) == nil {
			t.Errorf("a codec could take %q for its start time", key)
		}
	}
}

func TestAdoptionKeepsWhatThisBuildDoesNotKnow(t *testing.T) {
	got, err := adopt(`{"v":1,"later":true,"ownerUID":"old","payload":{"big":12345678901234567890}}`, Marker[int]{OwnerUID: "new", Generation: 1, Start: time.Unix(0, 0).UTC()})
	if want := `{"generation":1,"later":true,"ownerUID":"new","payload":{"big":12345678901234567890},"start":"1970-01-01T00:00:00Z","v":1}`; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestIncompleteMarkersAreReported(t *testing.T) {
	for want, value := range map[string]string{
		"unfit for a name":     strings.Replace(version1, "k5q2", "A B", 1),
		"no start time":        `{"v":1,"id":"a"}`,
		"payload does not fit": strings.Replace(version1, `"m1"`, "1", 1),
		`no "atMostOnce"`:      strings.Replace(version1, `"v":1`, `"v":2`, 1),
		"is missing":           `{"v":2,"atMostOnce":null}`,
		"version 3":            strings.Replace(version2, `"v":2`, `"v":3`, 1),
		"neither":              "2026-01-02 03:04:05", // no zone, so no clear meaning
	} {
		if _, err := native.parse(value, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{version1, version2, "", "true", "null", " 2026-01-02T03:04:05+02:00 ", `{"v":1,`, `{"v":2}`, `{"v":1,"id":"a","start":"9999-12-31T23:59:59-23:00"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		marker, err := native.parse(value, "6f1c")
		if err != nil {
			return
		}
		if name := marker.Name(strings.Repeat("a-", 40)); len(validation.IsDNS1123Label(name)) > 0 || !strings.HasSuffix(name, marker.ID) {
			t.Fatalf("the child would be named %q", name)
		}
		if marker.OwnerUID == "" || isAtMostOnce(value) { // neither is ever adopted
			return
		}
		marker.OwnerUID, marker.Generation = "new", 0
		adopted, err := adopt(value, marker)
		if err != nil {
			t.Fatal(err)
		}
		again, err := native.parse(adopted, "new")
		if diff := cmp.Diff(marker, again); diff != "" || err != nil {
			t.Fatalf("adoption changed the marker: %v\n%s", err, diff)
		}
	})
}

func TestPayloadIsRefusedOnlyPastTheLimit(t *testing.T) {
	for size, refused := range map[int]bool{4096: false, 4097: true} {
		if _, err := (format[string]{}).encode(Marker[string]{Payload: strings.Repeat("x", size-len(`""`))}); (err != nil) != refused {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

// A JSON decoder accepts any object, and a zero start would expire at once.
func TestCodecThatFindsNoStartTimeHasNotReadTheMarker(t *testing.T) {
	lenient := format[payload]{key: native.key, codec: &Codec[payload]{
		Decode: func(string) (time.Time, payload, error) { return time.Time{}, payload{}, nil },
	}}
	if _, err := lenient.parse(`{"other":1}`, "6f1c"); err == nil || !strings.Contains(err.Error(), "no start time") {
		t.Errorf("got %v", err)
	}
	if got, err := lenient.parse(version1, "6f1c"); err != nil || !got.Start.Equal(start) {
		t.Errorf("a marker in the native format became %+v, %v", got, err)
	}
}
