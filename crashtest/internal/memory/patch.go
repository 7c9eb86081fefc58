package memory

import (
	"fmt"
	"net/http"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// propose returns the whole object that a create, update or patch asks for. A strategic patch needs goType.
func propose(r store.Request, old *store.Object, goType reflect.Type) (map[string]any, error) {
	if r.PatchType == types.JSONPatchType {
		return jsonPatch(old, r.Body)
	}
	body, err := parse(r.Body)
	switch {
	case err != nil || r.Verb != store.Patch:
		return body, err
	case r.PatchType == types.MergePatchType:
		return merge(old.DeepCopy().Object, body), nil
	case r.PatchType == types.StrategicMergePatchType && goType != nil:
		if body, err = strategicpatch.StrategicMergeMapPatch(old.DeepCopy().Object, body, reflect.New(goType).Interface()); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return body, nil
	}
	return nil, unsupportedPatch(r)
}

func unsupportedPatch(r store.Request) error {
	return apierrors.NewGenericServerResponse(http.StatusUnsupportedMediaType, "patch", schema.GroupResource{}, "",
		r.GVK.Kind+" does not accept a patch of type "+string(r.PatchType), 0, false)
}

func parse(data []byte) (map[string]any, error) {
	var content map[string]any
	if err := json.Unmarshal(data, &content); err != nil || content == nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body is not a JSON object: %v", err))
	}
	return content, nil
}

// merge is RFC 7386 on decoded JSON. The library's takes bytes, and converting cost a quarter of each write.
func merge(target, patch map[string]any) map[string]any {
	if target == nil {
		target = map[string]any{}
	}
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(target, key)
		case map[string]any:
			current, _ := target[key].(map[string]any)
			target[key] = merge(current, value)
		default:
			target[key] = value
		}
	}
	return target
}

func jsonPatch(old *store.Object, body []byte) (map[string]any, error) {
	if patched, ok := patchDecoded(old.DeepCopy().Object, body); ok {
		return patched, nil
	}
	operations, err := jsonpatch.DecodePatch(body)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	data, err := json.Marshal(old.Object)
	if err == nil {
		data, err = operations.Apply(data)
	}
	if err != nil {
		return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", err.Error(), 0, false)
	}
	return parse(data)
}
