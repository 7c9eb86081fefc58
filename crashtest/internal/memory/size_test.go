package memory

import (
	"runtime"
	"testing"
)

func TestTheSizeOfJSONIsEstimatedFromAbove(t *testing.T) {
	const copies = 2000
	for _, body := range []string{
		`{"metadata":{"name":"a","labels":{"a":"1"},"finalizers":["example.com/a"]},"spec":{"replicas":1000,"ports":[{"name":"a"},{"name":"b"}]}}`,
		`{"a":"1","b":"2","c":"3","d":"4","e":"5","f":"6","g":"7","h":"8","i":"9"}`,
		`{"list":[1.5,1000,null,true,"a string of some length",[],[[]]]}`,
	} {
		held := make([]map[string]any, copies)
		before := liveBytes()
		for i := range held {
			held[i] = must(parse([]byte(body)))
		}
		actual := (liveBytes() - before) / copies
		if estimate := sizeOfJSON(held[0]); estimate < actual || estimate > 3*actual {
			t.Errorf("%s takes %d bytes, and is estimated at %d", body, actual, estimate)
		}
		runtime.KeepAlive(held)
	}
}
