package crdcheck_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/internal/crdcheck"
)

// goTypes is the source of a kind. A line "@PLACE" is where an edit for that place goes, and a line that starts
// with "-" is one that an edit says in words to replace, by the line with "+" if there is one.
type goTypes struct {
	onKind, onStatusField, fields, declarations string
	statusIsMap                                 bool
	baseline                                    []string
}

const (
	onConditions    = "@on the field for status.conditions\n"
	generationField = "// +optional\nObservedGeneration int64 `json:\"observedGeneration\"`\n"
	keyedMarkers    = "// +listType=map\n// +listMapKey=type\n"
	subresourceMark = "// +kubebuilder:subresource:status\n"
)

func conditionsField(goType string) string {
	return "// +optional\nConditions " + goType + " `json:\"conditions\"`\n"
}

func (g goTypes) source(group string) string {
	statusField := "Status Status `json:\"status,omitempty\"`"
	if g.statusIsMap {
		statusField = "-Status map[string]string `json:\"status,omitempty\"`\n+" + statusField
	}
	return `// +groupName=` + group + `
package v1

import (
metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
"k8s.io/apimachinery/pkg/runtime"
)

var _ runtime.RawExtension

// +kubebuilder:object:root=true
@on the type Widget
` + g.onKind + `type Widget struct {
metav1.TypeMeta ` + "`json:\",inline\"`\nmetav1.ObjectMeta `json:\"metadata,omitempty\"`" + `
@on the Status field of Widget
` + g.onStatusField + statusField + `
}

@on the status struct
type Status struct {
` + g.fields + `@in the status struct
@in a struct that becomes the type of the Status field
}

` + g.declarations
}

// edited follows the edits as a reader would.
func edited(t *testing.T, source string, edits []crdcheck.Edit) string {
	t.Helper()
	lines := slices.DeleteFunc(strings.Split(source, "\n"), func(line string) bool { return strings.HasPrefix(line, "-") })
	for i, edit := range edits {
		if slices.ContainsFunc(edits[:i], func(earlier crdcheck.Edit) bool { return cmp.Equal(earlier, edit) }) {
			continue
		}
		for _, marker := range edit.Remove {
			at := slices.Index(lines, marker)
			if at < 0 {
				t.Fatalf("there is no %q to remove", marker)
			}
			lines = slices.Delete(lines, at, at+1)
		}
		at := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "@") && strings.Contains(edit.Where, line[1:]) })
		if at < 0 {
			t.Fatalf("there is no place %q", edit.Where)
		}
		lines = slices.Insert(lines, at, edit.Add...)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\n+", "\n")
}

var annotation = regexp.MustCompile(`(?m)^([@+].*\n|-)`)

func goCommand(t testing.TB, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = dir, &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s%s", strings.Join(args, " "), err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

// generate runs controller-gen once on all the sources, which are keyed by API group.
func generate(t *testing.T, sources map[string]string) map[string]*definition {
	t.Helper()
	dir, module := t.TempDir(), must(filepath.Abs(".."))(t)
	// The scratch module has the requirements of this one, so nothing is downloaded.
	files := map[string]string{
		"go.mod": string(must(os.ReadFile("../go.mod"))(t)),
		"go.sum": string(must(os.ReadFile("../go.sum"))(t)),
	}
	for group, source := range sources {
		files[filepath.Join(group, "types.go")] = annotation.ReplaceAllString(source, "")
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GOWORK", "off")
	goCommand(t, dir, "mod", "edit", "-replace", "github.com/statusguard/statusguard="+filepath.Dir(module))
	goCommand(t, dir, "tool", "controller-gen", "crd:allowDangerousTypes=true", "paths=./...", "output:crd:dir=crds")
	crds := map[string]*definition{}
	for group := range sources {
		crds[group] = &definition{}
		if err := yaml.Unmarshal(must(os.ReadFile(filepath.Join(dir, "crds", group+"_widgets.yaml")))(t), crds[group]); err != nil {
			t.Fatal(err)
		}
	}
	return crds
}

func markerCases() map[string]goTypes {
	clean := generationField + keyedMarkers + conditionsField("[]metav1.Condition")
	ownCondition := func(fields string) string {
		return "type Condition struct {\n" + fields + "Status string `json:\"status\"`\n}\n"
	}
	cases := map[string]goTypes{
		"bare": {fields: onConditions + conditionsField("[]metav1.Condition")},
		"required-fields": {onKind: subresourceMark, onStatusField: "-// +required\n", fields: clean +
			"Ready bool `json:\"ready\"`\nName string `json:\"name\"`\n@on the field for status.since\nSince metav1.Time `json:\"since\"`\n"},
		"minimum": {fields: "// +kubebuilder:validation:Minimum=0\n// +kubebuilder:validation:ExclusiveMinimum=true\n" +
			"@on the field for status.observedGeneration\n" + generationField},
		"minimum-on-a-named-type": {
			fields:       strings.Replace(generationField, "int64", "Generation", 1),
			declarations: "// +kubebuilder:validation:Minimum=1\n@on that type\ntype Generation int64\n",
		},
		"status-is-a-map":        {statusIsMap: true},
		"generation-is-a-string": {fields: "-ObservedGeneration string `json:\"observedGeneration\"`\n"},
		"named-slice": {
			fields:       generationField + conditionsField("Conditions"),
			declarations: "// +listType=atomic\n@on that type\ntype Conditions []metav1.Condition\n",
		},
		"conditions-are-a-map": {fields: generationField + "-Conditions map[string]string `json:\"conditions\"`\n"},
		"optional-type": {
			fields:       generationField + onConditions + conditionsField("[]Condition"),
			declarations: ownCondition("@on the Type field of the condition struct\nType string `json:\"type,omitempty\"`\n"),
		},
		"no-type": {
			fields:       generationField + onConditions + conditionsField("[]Condition"),
			declarations: ownCondition("@in the condition struct\n"),
		},
		"baseline": {onKind: subresourceMark, fields: clean, baseline: []string{"Ready", "example.com/Provisioned"}},
		"baseline-with-a-required-list": {
			onKind: subresourceMark, fields: clean + "Nodes []string `json:\"nodes\"`\n", baseline: []string{"Ready"},
		},
	}
	// Each value is in a present default, which the fix must keep.
	for i, value := range []string{
		`[1,2.5]`, `[2.5,1]`, `[-0.5,1e-9]`, `1e21`, `[1e21,1]`, `-3`, `[1,"a"]`, `["a",1]`, `[true,false]`, `["true","1",""]`,
		`[]`, `{}`, `[{}]`, `[{},{"a":1}]`, `[[]]`, `[[1],[]]`, `[[1,2],[3]]`, `[[1],[2.5]]`, `[["a"],[["b"]]]`, `[[{"a":[1]}]]`, `[{"a":1},[1]]`,
		`[{"a":1},{"a":2.5}]`, `{"a":null}`, `[null]`, `{"":{},"a:b":{"c,d":"e;f"}}`, `"\"q\" \\ {a,b}; // c\n\tö \u0007 = ` + "`\"",
	} {
		g := goTypes{onKind: subresourceMark, onStatusField: `-// +default={"kept":{"value":` + value + "}}\n",
			fields: clean + "// +optional\n// +kubebuilder:pruning:PreserveUnknownFields\nKept runtime.RawExtension `json:\"kept\"`\n"}
		cases[fmt.Sprint("value", i)] = g
		g.baseline = []string{"Ready"}
		cases[fmt.Sprint("baseline-and-value", i)] = g
	}
	return cases
}

func TestControllerGenAcceptsEveryMarkerAndGivesTheDefaultOfTheYAML(t *testing.T) {
	cases, sources := map[string]goTypes{}, map[string]string{}
	for name, g := range markerCases() {
		group := name + ".example.com"
		cases[group], sources[group] = g, g.source(group)
	}

	var printed strings.Builder
	byYAML := generate(t, sources)
	for group, crd := range byYAML {
		r := report(t, crd, cases[group].baseline...)
		var edits []crdcheck.Edit
		for _, finding := range r.Findings {
			edits, crd = append(edits, finding.Fix.Kubebuilder...), follow(t, crd, finding)
		}
		for _, baseline := range r.Baselines {
			edits, crd = append(edits, baseline.Fix.Kubebuilder...), merge(t, crd, baseline.String())
		}
		if len(edits) == 0 || len(r.Errors) > 0 {
			t.Fatalf("%s: got no edits, or errors: %v", group, r.Errors)
		}
		fmt.Fprintln(&printed, edits)
		byYAML[group], sources[group] = crd, edited(t, sources[group], edits)
	}

	defaultOf := func(crd *definition) string {
		return string(must(yaml.Marshal(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Default))(t))
	}
	for group, crd := range generate(t, sources) {
		if left := check(t, crd); len(left) > 0 {
			t.Errorf("%s: findings are left:\n%v", group, left)
		}
		if diff := cmp.Diff(defaultOf(byYAML[group]), defaultOf(crd)); diff != "" {
			t.Errorf("%s: the YAML and the marker give different defaults:\n%s", group, diff)
		}
		if group == "baseline.example.com" {
			if _, object := created(t, crd); len(statusField(object, "conditions").([]any)) != 2 {
				t.Errorf("a new object has the status %v", object.Object["status"])
			}
		}
	}

	// So that a marker which is added to crdcheck gets a case here.
	for _, file := range must(filepath.Glob("../../internal/crdcheck/*.go"))(t) {
		for line := range strings.Lines(string(must(os.ReadFile(file))(t))) {
			for _, marker := range regexp.MustCompile(`"(// \+[\w:]+)`).FindAllStringSubmatch(line, -1) {
				if !strings.Contains(line, "Remove") && !strings.Contains(printed.String(), marker[1]) {
					t.Errorf("no case makes crdcheck print %s", marker[1])
				}
			}
		}
	}
}
