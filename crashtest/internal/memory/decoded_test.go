package memory

import (
	"fmt"
	"reflect"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

func TestEveryPairOfOperationsThatIsAppliedDirectlyAgreesWithTheLibrary(t *testing.T) {
	const document = `{"m":{"a/b":1,"n":null},"l":[{"a":1},"x"]}`
	var operations []string
	for _, op := range []string{"add", "replace", "remove", "test", "copy"} {
		for _, path := range []string{"/m", "/m/a~1b", "/m/n", "/m/n/z", "/m/z", "/z/z", "/l/0", "/l/0/a", "/l/2", "/l/3", "/l/-", "/"} {
			for _, value := range []string{`1`, `null`, `{"a":1}`} {
				operations = append(operations, fmt.Sprintf(`{"op":%q,"path":%q,"value":%s}`, op, path, value))
			}
		}
	}
	direct := 0
	for _, first := range operations {
		for _, second := range operations {
			body := []byte("[" + first + "," + second + "]")
			object, _ := parse([]byte(document))
			got, ok := patchDecoded(object, body)
			if !ok {
				continue
			}
			direct++
			patch, _ := jsonpatch.DecodePatch(body)
			data, err := patch.Apply([]byte(document))
			if want, _ := parse(data); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s gives %v, and the library gives %s (%v)", body, got, data, err)
			}
		}
	}
	if direct < 1000 {
		t.Errorf("only %d patches were applied directly", direct)
	}
}
