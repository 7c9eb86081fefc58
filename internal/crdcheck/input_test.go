package crdcheck

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func asJSON(t *testing.T, text string) string {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func checkString(text string) Report { return Check(strings.NewReader(text), "-") }

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEveryFormOfTheSameCRDsGivesTheSameReport(t *testing.T) {
	clean, faulty := sample(t, "clean.yaml"), sample(t, "no-default.yaml")
	both := clean + "---\n" + faulty
	want := checkString(both)
	if want.CRDs != 2 || len(want.Findings) != 1 || want.Findings[0].CRD != "gadgets.example.com" {
		t.Fatalf("the plain form gave %+v", want)
	}
	crlf := strings.ReplaceAll(both, "\n", "\r\n")
	cleanJSON, faultyJSON := asJSON(t, clean), asJSON(t, faulty)
	item := func(text string) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	}
	untyped := strings.NewReplacer(`"apiVersion":"apiextensions.k8s.io/v1",`, "", `"kind":"CustomResourceDefinition",`, "")

	for name, text := range map[string]string{
		"other kinds and empty documents": "---\n# head\n---\n" + namespace + "--- # next\n" + both + "---\n- a\n---\ntext\n---\nkind: {a: 1}\nitems: 3\n---\n",
		"a namesake in another group":     both + "---\napiVersion: example.com/v1\nkind: CustomResourceDefinition\n",
		"directives and end markers":      "%YAML 1.1\n---\n" + clean + "...\n---\n" + faulty + "...\n",
		"CRLF":                            crlf,
		"CR":                              strings.ReplaceAll(both, "\n", "\r"),
		"byte order mark":                 "\ufeff" + both,
		"joined files with marks":         "\ufeff" + clean + "\ufeff---\n" + faulty,
		"UTF-16 from PowerShell":          asUTF16(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16 big-endian":               asUTF16(binary.BigEndian, "\ufeff"+both),
		"Windows-1252":                    strings.ReplaceAll(both, "öß", "\xf6\xdf"),
		"kubectl list":                    "apiVersion: v1\nitems:\n" + item(clean) + item(namespace) + item(faulty) + "kind: List\n",
		"JSON stream":                     cleanJSON + "\n" + faultyJSON,
		"JSON with a mark":                "\ufeff" + cleanJSON + faultyJSON,
		"JSON array":                      "[ " + cleanJSON + ", null, " + faultyJSON + "]",
		"JSON between separators":         cleanJSON + "\n---\n" + faultyJSON,
		"list from the server": `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinitionList","items":[` +
			untyped.Replace(cleanJSON+","+faultyJSON) + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, checkString(text)); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(want, Check(iotest.OneByteReader(strings.NewReader(text)), "-")); diff != "" {
				t.Errorf("read a byte at a time:\n%s", diff)
			}
		})
	}
}

func TestALineEndThatIsSplitBetweenReadsCountsOnce(t *testing.T) {
	got, err := io.ReadAll(iotest.OneByteReader(readText(strings.NewReader("a\r\n\r\rb\n\n"), MaxInput)))
	if want := "a\n\n\nb\n\n"; string(got) != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestUnreadableInputNamesTheFileAndTheCause(t *testing.T) {
	clean := sample(t, "clean.yaml")
	edit := func(from, to string) string { return strings.Replace(clean, from, to, 1) }
	before := func(text string) string { head, _, _ := strings.Cut(clean, text); return head }
	for name, tc := range map[string]struct{ text, want string }{
		"empty":                    {"", "holds no CustomResourceDefinition"},
		"other kinds only":         {namespace, "holds no CustomResourceDefinition"},
		"empty list":               {"apiVersion: v1\nkind: List\nitems: []\n", "holds no CustomResourceDefinition"},
		"items are no list":        {"kind: List\nitems: 3\n", "not a list"},
		"archive":                  {"\x1f\x8b\x08\x00\x00\x00", "unpack it if it is an archive"},
		"UTF-16 without a mark":    {asUTF16(binary.LittleEndian, clean), "save it as UTF-8"},
		"UTF-32":                   {"\xff\xfe\x00\x00a\x00\x00\x00", "save it as UTF-8"},
		"text after a separator":   {namespace + "--- a\n", "line 5: only a comment may follow"},
		"fault on the first line":  {namespace + "---\na: b: c\n", "invalid YAML: line 6"},
		"JSON without a comma":     {"{}\n[{},\n{}\n{\n}]", "invalid JSON: line 4"},
		"JSON with a comment":      {"{\n// a\n\"b\": {}{}}", "line 2 is a // comment"},
		"YAML after JSON":          {"{\n}\n---\na: b: c\n", "invalid YAML: line 4"},
		"Helm condition":           {"{{- if .Values.crds }}\n" + clean + "---\n" + clean + "{{- end }}\n", "line 1: an unrendered Helm template"},
		"Helm end alone":           {clean + "{{ end }}\n", "unrendered Helm template"},
		"Helm value":               {namespace + "---\n" + edit("group: example.com", "group: {{ .Values.group }}"), "line 11: an unrendered Helm template"},
		"Helm include":             {edit("spec:", "  labels:\n    {{- include \"labels\" . | nindent 4 }}\nspec:"), "line 6: an unrendered Helm template"},
		"Helm in a quoted name":    {edit("widgets.example.com", `"widgets.{{ .Values.group }}"`), "unrendered Helm template"},
		"Helm in a quoted bool":    {edit("served: true", `served: "{{ .Values.served }}"`), "unrendered Helm template"},
		"v1beta1":                  {edit("k8s.io/v1", "k8s.io/v1beta1"), "widgets.example.com: it uses apiextensions.k8s.io/v1beta1"},
		"no apiVersion":            {edit("apiVersion: apiextensions.k8s.io/v1\n", ""), `its apiVersion is ""`},
		"misspelt group":           {edit("apiextensions.", "apiextension."), "must be apiextensions.k8s.io/v1"},
		"wrong type":               {edit("served: true", "served: maybe"), "served"},
		"cut before versions":      {before("  versions:"), "spec.versions is missing"},
		"cut before schema":        {before("    schema:"), "version v1 has no schema"},
		"no storage version":       {edit("storage: true", "storage: false"), "no version has storage: true"},
		"reference":                {edit("format: int64", "$ref: other"), "would refuse the schema of status"},
		"separator left out":       {namespace + clean, "line 6: a second kind in one document"},
		"later document with CRLF": {strings.ReplaceAll(namespace+"---\n"+edit("  scope:", "   scope:"), "\n", "\r\n"), "invalid YAML: line 14"},
		"later document":           {namespace + "---\n" + edit("  scope:", "   scope:"), "invalid YAML: line 14"},
		"tab":                      {edit("  name:", "\tname:"), "line 4 is indented with a tab"},
		"no-break space":           {edit("apiVersion: ", "apiVersion:\u00a0"), "line 1 has a no-break space"},
		"Markdown fence":           {"```yaml\n" + clean + "```\n", "line 1 is a Markdown fence"},
		"cut JSON":                 {"{\n\"kind\":\n\"List\"", "invalid JSON: line 3: unexpected EOF"},
		"broken second JSON":       {asJSON(t, clean) + "\n{\n\"a\" 1}", "invalid JSON: line 3"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(writeFiles(t, map[string]string{"crd.yaml": tc.text}), "crd.yaml")
			errs := Check(nil, path).Errors
			if len(errs) != 1 || errs[0].File != path || !strings.Contains(errs[0].Text, tc.want) {
				t.Errorf("got %v, want one error for the file with %q", errs, tc.want)
			}
		})
	}
}

func TestADirectoryIsCheckedPastWhatIsNoCRD(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"bases/widgets.yaml":     sample(t, "clean.yaml"),
		"bases/deep/gadgets.YML": sample(t, "no-default.yaml"),
		"kustomization.yaml":     "resources: [bases]\n",
		"README.md":              "kind: CustomResourceDefinition",
		".git/old.yaml":          sample(t, "no-default.yaml"),
		"patches/webhook.yaml": "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n" +
			"metadata: {name: widgets.example.com}\nspec: {conversion: {strategy: Webhook}}\n",
		"templates/service.yaml": "kind: Service\nspec: {{ .Values.spec }}\n",
	})
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, link} {
		r := Check(nil, path)
		if r.CRDs != 2 || len(r.Findings) != 1 || len(r.Errors) != 0 || len(r.Notes) != 2 {
			t.Fatalf("got %+v, want two CRDs, one finding, and notes on the patch and the template", r)
		}
		if want := filepath.Join(path, "bases/deep/gadgets.YML"); r.Findings[0].File != want {
			t.Errorf("the finding is in %s, want %s", r.Findings[0].File, want)
		}
	}
}

func TestAChartsOtherTemplatesShareOneNote(t *testing.T) {
	const template = "kind: Deployment\n{{- if .Values.on }}\nspec: {}\n{{- end }}\n"
	r := Check(nil, writeFiles(t, map[string]string{"crd.yaml": sample(t, "clean.yaml"), "a.yaml": template, "b.yaml": template, "c.yaml": template}))
	if len(r.Errors) > 0 || len(r.Notes) != 1 || !strings.Contains(r.Notes[0].Text, "skipped 3 files") || !strings.Contains(r.Notes[0].Text, "a.yaml") {
		t.Errorf("notes %v, errors %v", r.Notes, r.Errors)
	}
}

func TestAnUnreadableCRDFailsItsDirectoryAndHidesNoFinding(t *testing.T) {
	r := Check(nil, writeFiles(t, map[string]string{
		"a.yaml": "{{- if .Values.crds }}\n" + sample(t, "clean.yaml") + "{{- end }}\n",
		"b.yaml": sample(t, "no-default.yaml"),
	}))
	if len(r.Errors) != 1 || filepath.Base(r.Errors[0].File) != "a.yaml" || len(r.Findings) != 1 {
		t.Errorf("got %+v, want an error for a.yaml and the finding of b.yaml", r)
	}
}

func TestAnArgumentWithoutCRDsIsANoteBesideOneWithThem(t *testing.T) {
	r := Check(strings.NewReader(namespace), "testdata/clean.yaml", "-")
	if r.Err() != nil || len(r.Notes) != 1 {
		t.Errorf("got %+v, want one note", r)
	}
}

// endless repeats its text.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestOversizedInputIsRefused(t *testing.T) {
	if _, err := io.ReadAll(readText(&endless{text: namespace}, 1<<20)); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("an endless stream gave %v", err)
	}
	if _, err := io.ReadAll(readText(strings.NewReader(strings.Repeat("#", 1<<20)), 1<<20)); err != nil {
		t.Errorf("a stream at the limit gave %v", err)
	}

	file, err := os.Create(filepath.Join(t.TempDir(), "huge.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if err := file.Truncate(MaxInput + 1); err != nil {
		t.Fatal(err)
	}
	if err := Check(file, "-").Err(); err == nil || !strings.Contains(err.Error(), "limit of 512 MiB") {
		t.Errorf("a huge file gave %v", err)
	}
	if read, _ := file.Seek(0, io.SeekCurrent); read != 0 {
		t.Errorf("read %d bytes of a file whose size was known", read)
	}
}

func TestVerifyPassesOnlyCleanCRDs(t *testing.T) {
	if err := Verify("testdata/clean.yaml"); err != nil {
		t.Error(err)
	}
	for _, paths := range [][]string{{"testdata/no-default.yaml"}, {"testdata/absent.yaml"}, {t.TempDir()}, {"-"}, nil} {
		if Verify(paths...) == nil {
			t.Errorf("Verify(%q) passed", paths)
		}
	}
}

func FuzzAnyInputGivesCRDsOrAnError(f *testing.F) {
	f.Add(sample(f, "clean.yaml"))
	f.Add(sample(f, "no-default.yaml"))
	f.Add(`{"kind":"List","items":[[],{"kind":"CustomResourceDefinition"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if r := checkString(text); r.CRDs == 0 && len(r.Errors) == 0 {
			t.Errorf("nothing was checked, and nothing failed: %+v", r)
		}
	})
}
