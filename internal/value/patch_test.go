package value

import (
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/statusguard/statusguard/internal/property"
)

// apply runs operations on a status with the library that the API server uses.
func apply(status any, ops []Operation) (any, error) {
	document := Object{"status": status}
	if status == (Absent{}) {
		document = Object{}
	}
	patch, err := jsonpatch.DecodePatch([]byte(show(ops)))
	if err != nil {
		return nil, err
	}
	patched, err := patch.Apply([]byte(show(document)))
	if err != nil {
		return nil, err
	}
	return At(parse(string(patched)), "status"), nil
}

func TestEitherPatchLeadsFromBaseToNext(t *testing.T) {
	property.Check(t, func(t *property.T) {
		base, next := objects(2).Draw(t, "base"), objects(2).Draw(t, "next")
		keys := property.SampledFrom([]*ListKeys{nil, keyedBy("a", "type")}).Draw(t, "keys")
		ops := JSONPatch("/status", base, next, base, keys)
		if got, err := apply(base, ops); err != nil || !Equal(got, next) {
			t.Fatalf("%s on %s gives %s (%v), want %s", show(ops), show(base), show(got), err, show(next))
		}
		if merge, exact := MergePatch(base, next, keys); exact {
			got, err := jsonpatch.MergePatch([]byte(show(base)), []byte(show(merge)))
			if err != nil || !Equal(parse(string(got)), next) {
				t.Fatalf("%s on %s gives %s (%v), want %s", show(merge), show(base), got, err, show(next))
			}
		}
	})
}

func TestJSONPatchTouchesOnlyWhatChanged(t *testing.T) {
	for why, c := range map[string]struct{ base, next, stored, want string }{
		"a key that Go lacks survives": {`{"m":{"a":1}}`, `{"m":{"a":2}}`, `{"m":{"a":1,"z":1}}`, `{"m":{"a":2,"z":1}}`},
		"a kept item keeps its stored form": {
			`{"l":[{"type":"A"},{"type":"B"},{"type":"C"}]}`, `{"l":[{"type":"B"},{"type":"D"}]}`,
			`{"l":[{"type":"A"},{"type":"B","z":1},{"type":"C"}]}`, `{"l":[{"type":"B","z":1},{"type":"D"}]}`,
		},
		"so does one that moves": {
			`{"l":[{"k":1},{"k":2},{"k":3}]}`, `{"l":[{"k":3},{"k":2},{"k":1}]}`, `{"l":[{"k":1,"z":1},{"k":2,"z":2},{"k":3}]}`, `{"l":[{"k":3},{"k":2,"z":2},{"k":1,"z":1}]}`,
		},
		"and one that changes, if the list has keys": {
			`{"keyed":[{"k":1,"v":1},{"k":2}]}`, `{"keyed":[{"k":2},{"k":1,"v":2}]}`, `{"keyed":[{"k":1,"v":1,"z":1},{"k":2}]}`, `{"keyed":[{"k":2},{"k":1,"v":2,"z":1}]}`,
		},
		"without keys, nothing moves to what may be another item": {`{"l":[{"k":1},{"k":2}]}`, `{"l":[{"k":3},{"k":2}]}`, `{"l":[{"k":1,"z":1},{"k":2}]}`, `{"l":[{"k":3},{"k":2}]}`},
		"a changed item gains the zero values that the server lacks": {
			`{"keyed":[{"k":1,"v":1,"m":""}]}`, `{"keyed":[{"k":1,"v":2,"m":""}]}`, `{"keyed":[{"k":1,"v":1}]}`, `{"keyed":[{"k":1,"v":2,"m":""}]}`,
		},
		"an object that only Go has is made with the changed keys": {`{"m":{"a":0,"b":""}}`, `{"m":{"a":2,"b":""}}`, `{}`, `{"m":{"a":2}}`},
		"a key that only Go has is not removed":                    {`{"a":0}`, `{}`, `{}`, `{}`},
		"a list that is not as the base says is sent whole": {
			`{"l":[{"type":"A"}]}`, `{"l":[{"type":"A"},{"type":"B"}]}`, `{"l":[]}`, `{"l":[{"type":"A"},{"type":"B"}]}`,
		},
	} {
		got, err := apply(parse(c.stored), JSONPatch("/status", parse(c.base), parse(c.next), parse(c.stored), keyedBy("keyed", "k")))
		if err != nil || !Equal(got, parse(c.want)) {
			t.Errorf("%s: got %s (%v), want %s", why, show(got), err, c.want)
		}
	}
}

func TestWrongGuessFailsThePatchAndLosesNothing(t *testing.T) {
	for why, c := range map[string]struct{ base, next, stored string }{
		"the object holds hidden keys": {`{}`, `{"m":{"a":1}}`, `{"m":{"z":1}}`},
		"the object does not exist":    {`{"m":{"a":0}}`, `{"m":{"a":1}}`, `{}`},
		"the item is another's":        {`{"l":[{"type":"A"},{"type":"B"}]}`, `{"l":[{"type":"A"}]}`, `{"l":[{"type":"A"},{"type":"Z"}]}`},
	} {
		if got, err := apply(parse(c.stored), JSONPatch("/status", parse(c.base), parse(c.next), parse(c.base), nil)); err == nil {
			t.Errorf("%s: the patch gave %s", why, show(got))
		}
	}
}

func TestMergePatchIsNotExactWhereItWouldLoseSomething(t *testing.T) {
	for _, c := range [][2]string{{`{"a":1}`, `{"a":null}`}, {`{}`, `{"l":[{"a":null}]}`}, {`{"l":[{"a":1}]}`, `{"l":[{"a":1},{"a":2}]}`}} {
		if _, exact := MergePatch(parse(c[0]).(Object), parse(c[1]).(Object), nil); exact {
			t.Errorf("from %s to %s", c[0], c[1])
		}
	}
}

func TestTestedPatchAppliesOnlyToTheOldItem(t *testing.T) {
	const base = `{"n":1,"l":[{"type":"A"},{"type":"B","s":"T","m":"","at":"2026-01-02T03:04:05Z"}]}`
	ops := TestedPatch("/status", parse(base), parse(`{"n":1,"l":[{"type":"A"},{"type":"B","s":"F","m":"","at":"2026-01-02T03:04:05Z"}]}`), parse(base), nil)
	for stored, applies := range map[string]bool{
		base: true,
		`{"n":2,"l":[{"type":"Z"},{"type":"B","s":"T","at":"2026-01-02T05:04:05+02:00"},{"type":"C"}]}`: true,
		`{"l":[{"type":"A"},{"type":"B","s":"U"}]}`:                                                     false,
		`{"l":[{"type":"B","s":"T"},{"type":"A","s":"T"}]}`:                                             false,
	} {
		if _, err := apply(parse(stored), ops); (err == nil) != applies {
			t.Errorf("on %s: %v", stored, err)
		}
	}
}

func TestTestedPatchReplacesOtherValuesWhole(t *testing.T) {
	const (
		base = `{"phase":"Up","gone":1,"o":{"a":1},"words":["a","b"],"l":[{"k":1}]}`
		next = `{"phase":"Down","new":true,"o":{"a":2},"words":["a","c"],"l":[{"k":1},{"k":2}]}`
	)
	got, err := apply(parse(base), TestedPatch("/status", parse(base), parse(next), parse(base), nil))
	if err != nil || !Equal(got, parse(next)) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTestedPatchTakesNothingFromAnotherWriter(t *testing.T) {
	for why, c := range map[string]struct{ base, next, stored string }{
		"an item in a list that changes": {`{"l":[{"k":1}]}`, `{"l":[]}`, `{"l":[{"k":1},{"k":2}]}`},
		"a list that is new":             {`{}`, `{"l":[1]}`, `{"l":[2]}`},
		"a key in a map that goes":       {`{"m":{"a":1}}`, `{}`, `{"m":{"a":1,"z":1}}`},
		"a map that is new":              {`{}`, `{"m":{"a":1}}`, `{"m":{"z":1}}`},
	} {
		if got, err := apply(parse(c.stored), TestedPatch("/status", parse(c.base), parse(c.next), parse(c.base), nil)); err == nil {
			t.Errorf("%s: the patch gave %s", why, show(got))
		}
	}
}
