package crdcheck

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// bulkyCRDs returns CRDs that fill several batches. Their descriptions hold lines that look like a list's own.
func bulkyCRDs(t *testing.T) (crds []string) {
	description := "|\n" + strings.Repeat("              - kind: List\n\n              items:\n              "+strings.Repeat("x", 2000)+"\n", 100)
	for i := range 16 {
		crds = append(crds, strings.NewReplacer("gadgets", fmt.Sprint("gadgets", i), "Größe, as in {{ .size }}.\n", description).
			Replace(sample(t, "no-default.yaml")))
	}
	return crds
}

func asItems(margin string, docs ...string) (items string) {
	for _, doc := range docs {
		items += margin + "- " + strings.ReplaceAll(strings.TrimSpace(doc), "\n", "\n  "+margin) + "\n"
	}
	return items
}

func asJSONArray(t *testing.T, docs []string) string {
	items := make([]string, len(docs))
	for i, doc := range docs {
		items[i] = asJSON(t, doc)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func indented(t *testing.T, compact string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(compact), "", "    "); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestALongListIsReadInBatchesAndGivesTheReportOfItsItems(t *testing.T) {
	crds := bulkyCRDs(t)
	want := checkString(strings.Join(crds, "---\n"))
	if len(want.Findings) != len(crds) {
		t.Fatalf("the CRDs as documents gave %+v", want)
	}
	kubectl := "apiVersion: v1\nitems:\n" + asItems("", crds...) + "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
	array := asJSONArray(t, crds)
	untyped := strings.NewReplacer(`"apiVersion":"apiextensions.k8s.io/v1",`, "", `"kind":"CustomResourceDefinition",`, "").Replace(array)
	for name, text := range map[string]string{
		"kubectl's YAML":        kubectl,
		"PowerShell's YAML":     asUTF16(binary.LittleEndian, "\ufeff"+strings.ReplaceAll(kubectl, "\n", "\r\n")),
		"indented items":        "kind: List\n\"items\": # all\n\n" + asItems("  ", crds[:8]...) + "# more\n" + asItems("  ", crds[8:]...),
		"items first":           "items:\n" + asItems("", crds...) + "kind: List\nothers:\n- a\n- b\n",
		"YAML sequence":         asItems("", crds...),
		"between documents":     namespace + "---\n" + kubectl + "---\n" + namespace,
		"kubectl's JSON":        indented(t, `{"apiVersion":"v1","items":`+array+`,"kind":"List","metadata":{}}`),
		"JSON array":            array,
		"the server's JSON":     `{"kind":"CustomResourceDefinitionList","apiVersion":"apiextensions.k8s.io/v1","items":` + untyped + "}",
		"the same, keys sorted": `{"apiVersion":"apiextensions.k8s.io/v1","items":` + untyped + `,"kind":"CustomResourceDefinitionList"}`,
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, checkString(text)); diff != "" {
				t.Error(diff)
			}
			for doc := range documents(readText(strings.NewReader(text), MaxInput)) {
				if len(doc.json) > batchSize+2*len(crds[0]) {
					t.Errorf("%d bytes were held at once", len(doc.json))
				}
			}
		})
	}
}

func TestTheItemsOfALongDocumentThatIsNoListAreIgnored(t *testing.T) {
	clean, crds := sample(t, "clean.yaml"), bulkyCRDs(t)
	want := checkString(clean + "---\n" + clean)
	for name, text := range map[string]string{
		"YAML": clean + "---\nitems:\n" + asItems("", crds...) + "kind: Bundle\n---\n" + clean,
		"JSON": asJSON(t, clean) + `{"items":` + asJSONArray(t, crds) + `,"kind":"Bundle"}{"items":{"a":[1]}}` + asJSON(t, clean),
	} {
		if diff := cmp.Diff(want, checkString(text)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAFaultInALongListIsPlacedInTheFileAndHidesNoEarlierBatch(t *testing.T) {
	crds := bulkyCRDs(t)
	list := namespace + "---\nitems:\n" + asItems("", crds...)
	array := strings.TrimSuffix(indented(t, asJSONArray(t, crds)), "]")
	after := func(text string, lines int) string { return fmt.Sprint("line ", strings.Count(text, "\n")+lines) }
	for name, tc := range map[string]struct{ text, want string }{
		"YAML":     {list + "- a: b: c\nkind: List\n", "invalid YAML: " + after(list, 1) + ":"},
		"tab":      {list + "- a:\n\tb: c\nkind: List\n", after(list, 2) + " is indented with a tab"},
		"alias":    {strings.Replace(list, "scope: ", "scope: &scope ", 1) + "- a: *scope\nkind: List\n", "cannot refer to another item"},
		"JSON":     {array + ",{\n\"a\" 1}]", "invalid JSON: " + after(array, 2) + ":"},
		"cut JSON": {array, "invalid JSON: " + after(array, 1) + ": unexpected EOF"},
	} {
		r := checkString(tc.text)
		if len(r.Errors) != 1 || !strings.Contains(r.Errors[0].Text, tc.want) || r.CRDs < len(crds)/2 {
			t.Errorf("%s: got %d CRDs and %v, want most of them and %q", name, r.CRDs, r.Errors, tc.want)
		}
	}
}

func TestAliasesWorkAcrossTheItemsOfAShortList(t *testing.T) {
	first := strings.Replace(sample(t, "clean.yaml"), "scope: ", "scope: &scope ", 1)
	second := strings.Replace(sample(t, "no-default.yaml"), "scope: Namespaced", "scope: *scope", 1)
	if r := checkString("kind: List\nitems:\n" + asItems("", first, second)); r.CRDs != 2 || len(r.Errors) > 0 {
		t.Errorf("got %+v, want two CRDs", r)
	}
}
