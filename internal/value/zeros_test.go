package value

import "testing"

func TestWhichZeroValuesAreSent(t *testing.T) {
	const unset = `"n":0,"ok":false,"enum":"","p":null,"l":[],"m":{"n":0,"enum":""}`
	for why, c := range map[string]struct {
		zeros            Zeros
		base, next, want string
	}{
		"into a new status, all but strings and nulls": {nil, `{` + unset + `}`, `{"a":1,` + unset + `}`, `{"a":1,"l":[],"m":{"n":0},"n":0,"ok":false}`},
		"into one that exists, none":                   {nil, `{"a":1,` + unset + `}`, `{"a":2,` + unset + `}`, `{"a":2}`},
		"into a new inner object":                      {nil, `{"a":1,"m":{"n":0,"b":0}}`, `{"a":1,"m":{"n":0,"b":1}}`, `{"m":{"b":1,"n":0}}`},
		"a change to zero":                             {nil, `{"n":1}`, `{"n":0}`, `{"n":0}`},
		"one that is known to be required":             {Zeros{"m.enum": true}, `{"a":1,` + unset + `}`, `{"a":2,` + unset + `}`, `{"a":2,"m":{"enum":""}}`},
		"never one that is known to be refused":        {Zeros{"n": false}, `{"n":0}`, `{"a":1,"n":0}`, `{"a":1}`},
		"unless the pass has set it":                   {Zeros{"ok": false}, `{"ok":true}`, `{"ok":false}`, `{"ok":false}`},
		"an enum is removed in place of being unset":   {Zeros{"enum": false}, `{"enum":"A"}`, `{"enum":""}`, `{"enum":null}`},
		"and left out of a new object":                 {Zeros{"m.enum": false}, `{}`, `{"m":{"enum":"","n":1}}`, `{"m":{"n":1}}`},
	} {
		base, next := parse(c.base).(Object), parse(c.next).(Object)
		from, to := c.zeros.Apply(base, next)
		if got, _ := MergePatch(from, to, nil); show(got) != c.want {
			t.Errorf("%s: got %s, want %s", why, show(got), c.want)
		}
		if !Equal(base, parse(c.base)) || !Equal(next, parse(c.next)) {
			t.Errorf("%s: an input was edited", why)
		}
	}
}
