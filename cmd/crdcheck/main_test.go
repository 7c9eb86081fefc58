package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	clean  = "../../internal/crdcheck/testdata/clean.yaml"
	faulty = "../../internal/crdcheck/testdata/no-default.yaml"
)

func execute(stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = run(args, strings.NewReader(stdin), &out, &errOut)
	return code, out.String(), errOut.String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestExitStatusAndStreams(t *testing.T) {
	for name, tc := range map[string]struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		"clean":                   {[]string{clean}, 0, "Checked 1 CRD: no findings.", ""},
		"findings":                {[]string{clean, faulty}, 1, "Checked 2 CRDs: 1 finding.", ""},
		"missing file":            {[]string{"absent.yaml"}, 2, "", "crdcheck: absent.yaml: "},
		"errors outrank findings": {[]string{faulty, "absent.yaml"}, 2, "[status-default]", "absent.yaml"},
		"no CRD":                  {[]string{"-"}, 2, "", "<stdin>: holds no CustomResourceDefinition"},
		"no argument":             {nil, 2, "", "Usage:"},
		"unknown flag":            {[]string{"--fix", clean}, 2, "", "--fix"},
		"unknown format":          {[]string{"-o", "xml", clean}, 2, "", "use text or json"},
		"flag after the path":     {[]string{clean, "-ojson"}, 0, `"findings": []`, ""},
		"error in JSON":           {[]string{"--output=json", "absent.yaml"}, 2, `"file": "absent.yaml"`, "absent.yaml"},
		"baseline":                {[]string{"--baseline", "Ready,Provisioned", faulty}, 0, "no findings, 1 baseline to set.", ""},
		"baseline in pieces":      {[]string{"--baseline=Ready, A", "--baseline=B", faulty}, 0, "baseline for Ready, A, B\n", ""},
		"baseline for each CRD":   {[]string{"--baseline=Ready", clean, faulty}, 0, "2 baselines to set", ""},
		"baseline in JSON":        {[]string{"--baseline=Ready", "-ojson", faulty}, 0, `"present": false`, ""},
		"baseline of nothing":     {[]string{"--baseline=Ready", "-ojson", "-"}, 2, `"baselines": []`, "holds no Custom"},
		"empty baseline":          {[]string{"--baseline=", faulty}, 2, "", "--baseline: a name is empty"},
		"trailing comma":          {[]string{"--baseline=Ready,", faulty}, 2, "", "a name is empty"},
		"name twice":              {[]string{"--baseline=Ready,Ready", faulty}, 2, "", "Ready is named twice"},
		"invalid name":            {[]string{"--baseline=Not ready", faulty}, 2, "", `"Not ready" is not a valid condition type`},
		"the guard's own name":    {[]string{"--baseline=Ready,Stalled", faulty}, 2, "", "the guard sets Stalled itself"},
		"help":                    {[]string{"--help"}, 0, "Examples:", ""},
	} {
		t.Run(name, func(t *testing.T) {
			code, stdout, stderr := execute("", tc.args...)
			holds := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
			if code != tc.code || !holds(stdout, tc.stdout) || !holds(stderr, tc.stderr) {
				t.Errorf("got %d, %q and %q\nwant %d, %q and %q", code, stdout, stderr, tc.code, tc.stdout, tc.stderr)
			}
		})
	}
}

func TestNotesLeaveTheExitStatusAloneAndABaselineHidesNoFault(t *testing.T) {
	edited := func(from, to string) string { return strings.Replace(read(t, clean), from, to, 1) }
	oneCondition := edited("type: array", "type: array\n                maxItems: 1")
	noStatus, _, _ := strings.Cut(read(t, clean), "          status:\n            type: object")
	for name, tc := range map[string]struct {
		stdin, flag string
		code        int
		output      string
	}{
		"note":            {oneCondition, "-otext", 0, "[conditions-max-items]"},
		"note in JSON":    {oneCondition, "-ojson", 0, `"rule": "conditions-max-items"`},
		"refused":         {oneCondition, "--baseline=Ready,A", 2, "widgets.example.com v1: no baseline: "},
		"another finding": {edited("status: {}", "{}"), "--baseline=Ready", 1, "1 finding, 1 baseline to set."},
		"no status":       {noStatus, "--baseline=Ready", 2, "no CRD serves a version that has a status"},
	} {
		if code, stdout, stderr := execute(tc.stdin, tc.flag, "-"); code != tc.code || !strings.Contains(stdout+stderr, tc.output) {
			t.Errorf("%s: got %d, %q and %q, want %d and %q", name, code, stdout, stderr, tc.code, tc.output)
		}
	}
}

func TestTheDocsShowWhatIsPrinted(t *testing.T) {
	printed := func(flag string) string {
		_, stdout, _ := execute(read(t, faulty), flag, "-")
		return strings.ReplaceAll(stdout, "<stdin>", "gadgets.yaml")
	}
	start, _, _ := strings.Cut(printed("-otext"), "  Fix in YAML")
	if want := "```text\n" + start + "...\n```"; !strings.Contains(read(t, "../../docs/readers.md"), want) {
		t.Errorf("docs/readers.md lacks this block:\n%s", want)
	}
	if want := printed("-ojson"); !strings.Contains(strings.ReplaceAll(read(t, "doc.go"), "//\t", ""), want) {
		t.Errorf("doc.go lacks this block:\n%s", want)
	}
}

func TestJSONKeepsItsFieldNames(t *testing.T) {
	_, stdout, _ := execute("", "-o", "json", faulty)
	type finding struct{ File, CRD, Version, Rule string }
	var got struct {
		CRDs     int
		Findings []finding
	}
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]finding{{faulty, "gadgets.example.com", "v1", "status-default"}}, got.Findings); diff != "" || got.CRDs != 1 {
		t.Errorf("%d CRDs\n%s", got.CRDs, diff)
	}
}
