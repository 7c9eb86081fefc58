package crdcheck

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestADocumentPastALimitIsRefusedByName(t *testing.T) {
	laughs := "a0: &a0 [x]\n"
	for i := range 80 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	values := "[" + strings.Repeat("1,", maxValues) + "1]"
	for name, tc := range map[string]struct {
		text string
		want error
	}{
		"deep JSON":             {nested(maxDepth + 1), errTooDeep},
		"deep YAML":             {"a: " + nested(maxDepth), errTooDeep},
		"JSON past its parser":  {nested(100_000), errTooDeep},
		"YAML past its parser":  {"a: " + nested(100_000), errTooDeep},
		"dense JSON":            {`{"a":` + values + "}", errTooManyValues},
		"dense YAML":            {"a: " + values, errTooManyValues},
		"dense before parsing":  {"a: [" + strings.Repeat("1,", 4*maxValues) + "unclosed", errTooManyValues},
		"aliases of aliases":    {laughs, errAliasesTooLarge},
		"aliases of a long one": {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 40) + "]", errAliasesTooLarge},
	} {
		if errs := checkString(tc.text).Errors; len(errs) != 1 || !strings.Contains(errs[0].Text, tc.want.Error()) {
			t.Errorf("%s: got %v, want %v", name, errs, tc.want)
		}
	}
}

func TestNestingAtTheLimitAndBracketsInTextAreRead(t *testing.T) {
	for _, text := range []string{nested(maxDepth), `["\"` + strings.Repeat("[", 2*maxDepth) + `"]`} {
		if r := checkString(text + "\n---\n" + sample(t, "clean.yaml")); r.Err() != nil {
			t.Error(r.Err())
		}
	}
}

func TestAnEndlessDocumentIsRefusedAtItsOwnLimit(t *testing.T) {
	word := strings.Repeat("x", 1000)
	for name, tc := range map[string]struct{ start, repeated string }{
		"YAML line": {"a: ", word},
		"YAML item": {"items:\n- a: |\n", "    " + word + "\n"},
		"JSON item": {`{"items":["`, word},
		"JSON keys": {"{", `"a":"` + word + `",`},
	} {
		rest := &endless{text: tc.repeated}
		err := Check(io.MultiReader(strings.NewReader(tc.start), rest), "-").Err()
		if err == nil || !strings.Contains(err.Error(), errDocumentTooLarge.Error()) || rest.read > maxDocument+3*batchSize {
			t.Errorf("%s: got %v after %d bytes", name, err, rest.read)
		}
	}
}

func TestAnEndlessReportIsCutOff(t *testing.T) {
	faulty := sample(t, "no-default.yaml")
	for _, text := range []string{faulty + "---\n", asJSON(t, faulty)} {
		r := checker{maxReport: 1 << 20}.check(&endless{text: text}, []string{"-"})
		if len(r.Errors) != 1 || !strings.Contains(r.Errors[0].Text, "report is larger than the limit of 1 MiB") || len(r.Findings) == 0 {
			t.Errorf("got %d findings and %v", len(r.Findings), r.Errors)
		}
	}
}
