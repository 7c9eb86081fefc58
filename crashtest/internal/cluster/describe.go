package cluster

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Describe names a request in a timeline.
func Describe(r store.Request) string {
	verb := string(r.Verb)
	if r.PatchType == types.ApplyPatchType {
		verb = "apply"
	}
	if r.Name == "" {
		r.Name = "<generated>"
	}
	if r.Subresource != "" {
		return fmt.Sprintf("%s %s of %s", verb, r.Subresource, r.Key())
	}
	return fmt.Sprintf("%s %s", verb, r.Key())
}

// Summary says in one line what a change did.
func (c Change) Summary() string {
	switch {
	case c.Before == nil:
		return "created"
	case c.After == nil:
		return "gone"
	case c.After.Deleting() && !c.Before.Deleting():
		return "deleting, held by " + strings.Join(c.After.GetFinalizers(), ", ")
	}
	var parts []string
	was := Conditions(c.Before)
	for _, now := range Conditions(c.After) {
		i := slices.IndexFunc(was, func(old map[string]any) bool { return old["type"] == now["type"] })
		if i < 0 || !reflect.DeepEqual(was[i], now) {
			parts = append(parts, describeCondition(now, i >= 0 && was[i]["status"] == now["status"] && was[i]["message"] != now["message"]))
		}
		if i >= 0 {
			was = slices.Delete(was, i, i+1)
		}
	}
	for _, old := range was {
		parts = append(parts, fmt.Sprintf("%v removed", old["type"]))
	}
	for _, field := range c.Fields() {
		if field.After == "" {
			parts = append(parts, field.Path+" removed")
		} else {
			parts = append(parts, field.Path+"="+snapshot.Cut(field.After, 80))
		}
	}
	if parts == nil {
		return "field ownership or the order of conditions"
	}
	return strings.Join(parts, ", ")
}

// Fields lists what an update changed, apart from the conditions.
func (c Change) Fields() []snapshot.Change {
	return snapshot.Fields(withoutNoise(c.Before), withoutNoise(c.After))
}

// Conditions returns the entries of an object's status.conditions. The object may be nil.
func Conditions(o *store.Object) (conditions []map[string]any) {
	if o == nil {
		return nil
	}
	status, _ := o.Object["status"].(map[string]any)
	list, _ := status["conditions"].([]any)
	for _, item := range list {
		if c, ok := item.(map[string]any); ok {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

func describeCondition(c map[string]any, withMessage bool) string {
	text := fmt.Sprintf("%v=%v", c["type"], c["status"])
	if reason, _ := c["reason"].(string); reason != "" {
		text += " (" + reason + ")"
	}
	if message, _ := c["message"].(string); withMessage {
		text += fmt.Sprintf(" %q", snapshot.Cut(message, 80))
	}
	return text
}

// withoutNoise leaves out what every write changes, and the conditions, which are described apart.
func withoutNoise(o *store.Object) map[string]any {
	content := maps.Clone(o.Object)
	for section, keys := range map[string][]string{"metadata": {"resourceVersion", "managedFields"}, "status": {"conditions"}} {
		fields, _ := content[section].(map[string]any)
		kept := map[string]any{}
		for key, value := range fields {
			if !slices.Contains(keys, key) {
				kept[key] = value
			}
		}
		content[section] = kept
	}
	return content
}

// DescribeStale says how an answer from the cache differs from the truth.
func DescribeStale(cached, fresh Objects) string {
	var parts []string
	find := func(in Objects, key store.Key) int {
		return slices.IndexFunc(in, func(o *store.Object) bool { return o.Key == key })
	}
	for _, o := range fresh {
		if i := find(cached, o.Key); i < 0 {
			parts = append(parts, o.Key.String()+" is missing")
		} else if cached[i] != o {
			parts = append(parts, fmt.Sprintf("%s lacks [%s]", o.Key, Change{Before: cached[i], After: o}.Summary()))
		}
	}
	for _, o := range cached {
		if find(fresh, o.Key) < 0 {
			parts = append(parts, o.Key.String()+" is still there")
		}
	}
	return strings.Join(parts, ", ")
}
