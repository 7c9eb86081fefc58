package value

import (
	"encoding/json"
	"flag"
	"testing"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/statusguard/statusguard/internal/property"
)

func TestMain(m *testing.M) {
	_ = flag.Set("property.checks", "2000")
	m.Run()
}

func parse(text string) (value any) {
	if err := kjson.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

func show(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// objects draws from so few keys and values that two draws share much.
func objects(depth int) property.Generator[Object] {
	values := property.SampledFrom([]any{nil, "", "x", int64(0), int64(1), 1.5, true})
	if depth > 0 {
		items := property.SampledFrom([]string{`{"type":"A"}`, `{"type":"A","n":1}`, `{"type":"B"}`, `{"n":null}`, `"x"`})
		values = property.OneOf(values, objects(depth-1).AsAny(), property.SliceOfN(property.Map(items, parse), 0, 5).AsAny())
	}
	return property.MapOf(property.SampledFrom([]string{"a", "b/~", "c"}), values, 3)
}

func TestEqualIsEqualityOfJSON(t *testing.T) {
	if !Equal(parse(`{"a":[1.0]}`), parse(`{"a":[1]}`)) || Equal(parse(`{"a":null}`), parse(`{}`)) || Equal(int64(1<<60), int64(1<<60+1)) {
		t.Error("1.0 must equal 1, null must differ from absence, and large integers must not be rounded")
	}
	if Hash(1.0) != Hash(int64(1)) || Hash(nil) == Hash(Absent{}) {
		t.Error("Hash must agree")
	}
	property.Check(t, func(t *property.T) {
		a, b := objects(2).Draw(t, "a"), objects(2).Draw(t, "b")
		if same := show(a) == show(b); Equal(a, b) != same || (Hash(a) == Hash(b)) != same {
			t.Fatalf("Equal or Hash disagrees with the text of %s and %s", show(a), show(b))
		}
	})
}
