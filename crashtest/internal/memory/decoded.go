package memory

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
)

// patchDecoded applies the usual JSON patches to decoded JSON, in place. The library's takes bytes, and
// converting cost a third of each write. It reports false for any patch that fails or is unusual, which the
// library then decides.
func patchDecoded(object map[string]any, body []byte) (map[string]any, bool) {
	var operations []any
	if json.Unmarshal(body, &operations) != nil {
		return nil, false
	}
	for _, operation := range operations {
		keys, _ := operation.(map[string]any)
		op, _ := keys["op"].(string)
		path, _ := keys["path"].(string)
		value, hasValue := keys["value"]
		if !strings.HasPrefix(path, "/") || !hasValue && op != "remove" {
			return nil, false
		}
		if _, ok := edit(object, strings.Split(path[1:], "/"), op, value); !ok {
			return nil, false
		}
	}
	return object, true
}

// edit returns the parent after one operation at a path under it.
func edit(parent any, path []string, op string, value any) (_ any, ok bool) {
	switch parent := parent.(type) {
	case map[string]any:
		key := strings.ReplaceAll(strings.ReplaceAll(path[0], "~1", "/"), "~0", "~")
		current, exists := parent[key]
		switch {
		case key == "":
		case len(path) > 1:
			parent[key], ok = edit(current, path[1:], op, value)
		case op == "test":
			ok = reflect.DeepEqual(current, value)
		case op == "add", op == "replace" && exists:
			parent[key], ok = value, true
		case op == "remove" && exists:
			delete(parent, key)
			ok = true
		}
		return parent, ok
	case []any:
		switch i, err := strconv.Atoi(path[0]); {
		case err != nil || i < 0 || i > len(parent):
		case len(path) == 1 && op == "add":
			return slices.Insert(parent, i, value), true
		case i == len(parent):
		case len(path) > 1:
			parent[i], ok = edit(parent[i], path[1:], op, value)
		case op == "replace":
			parent[i], ok = value, true
		case op == "remove":
			return slices.Delete(parent, i, i+1), true
		}
		return parent, ok
	}
	return parent, false
}
