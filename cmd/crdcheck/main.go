package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/statusguard/statusguard/internal/crdcheck"
)

const (
	exitClean    = 0
	exitFindings = 1
	exitError    = 2
)

const synopsis = "Usage: crdcheck [-o text|json] [--baseline TYPE,...] FILE|DIR|- ..."

const help = synopsis + `

Flux calls a custom resource with no status healthy, even if its operator has never run.
Only the CRD can prevent that. For each served version, crdcheck reports:

  - no status subresource
  - no integer status.observedGeneration
  - no default on status that makes a new object read as in progress
  - required fields, a minimum or another rule that would make that default invalid
  - conditions that are not a list keyed by type

Each finding has its consequence and its fix, as kubebuilder markers and as YAML.
Notes point at schemas of conditions that will hinder a statusguard guard.

With --baseline, crdcheck prints the default that gives a new object a guard's summary
condition as Unknown. Name that, and any conditions that are always present.

Input is YAML or JSON, up to %d MiB a file. Other kinds are ignored. A directory is
searched at every depth for .yaml, .yml and .json files, and - is standard input.
crdcheck never contacts a cluster.

Examples:
  crdcheck config/crd
  crdcheck --baseline Ready config/crd/bases/example.com_widgets.yaml
  kubectl get crd -o yaml | crdcheck -
  helm template ./chart --include-crds | crdcheck -
  kustomize build config/default | crdcheck -
  crdcheck -o json config/crd | jq -r '.findings[].crd'

Flags:
%s
Exit status:
  0  no findings
  1  findings
  2  unreadable input, input that holds no CRD, a schema that refuses the baseline, or wrong usage
`

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	complain := func(problem any) int {
		_, _ = fmt.Fprintf(stderr, "crdcheck: %v\n", problem)
		return exitError
	}
	misuse := func(problem any) int {
		return complain(fmt.Sprintf("%v\n%s\nRun crdcheck --help for examples.", problem, synopsis))
	}

	flags := pflag.NewFlagSet("crdcheck", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	format := flags.StringP("output", "o", "text", "print the report in this `format`: text or json")
	baseline := flags.StringArray("baseline", nil, "print the default on status that holds these condition `types`, as in Ready,Provisioned")
	wantHelp := flags.BoolP("help", "h", false, "print this help")
	switch err := flags.Parse(args); {
	case err != nil:
		return misuse(err)
	case *wantHelp:
		_, _ = fmt.Fprintf(stdout, help, crdcheck.MaxInput>>20, flags.FlagUsages())
		return exitClean
	case *format != "text" && *format != "json":
		return misuse(fmt.Sprintf("unknown output format %q: use text or json", *format))
	case flags.NArg() == 0:
		return misuse("name a file, a directory, or - for standard input")
	}

	report, err := check(*baseline, stdin, flags.Args())
	if err != nil {
		return misuse(fmt.Errorf("--baseline: %w", err))
	}
	write := writeText
	if *format == "json" {
		write = writeJSON
	}
	if err := write(stdout, report); err != nil {
		return complain(fmt.Errorf("writing the report: %w", err))
	}
	for _, problem := range report.Errors {
		complain(problem)
	}
	switch {
	case len(report.Errors) > 0:
		return exitError
	case len(report.Findings) > 0:
		return exitFindings
	}
	return exitClean
}

// check takes each use of --baseline.
func check(baseline []string, stdin io.Reader, paths []string) (crdcheck.Report, error) {
	if len(baseline) == 0 {
		return crdcheck.Check(stdin, paths...), nil
	}
	types := strings.Split(strings.Join(baseline, ","), ",")
	for i := range types {
		types[i] = strings.TrimSpace(types[i])
	}
	return crdcheck.CheckWithBaseline(types, stdin, paths...)
}

func writeJSON(out io.Writer, report crdcheck.Report) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

func writeText(out io.Writer, report crdcheck.Report) error {
	// It keeps the first error for Flush.
	b := bufio.NewWriter(out)
	say := func(parts ...any) { _, _ = fmt.Fprintln(b, parts...) }
	for _, finding := range report.Findings {
		say(finding)
	}
	for _, baseline := range report.Baselines {
		say(baseline)
	}
	for _, note := range report.Notes {
		say("note:", note)
	}
	if report.CRDs > 0 {
		say(summary(report))
	}
	return b.Flush()
}

func summary(report crdcheck.Report) string {
	text := fmt.Sprintf("Checked %s: %s", count(report.CRDs, "CRD"), count(len(report.Findings), "finding"))
	toSet := 0
	for _, baseline := range report.Baselines {
		if !baseline.Present {
			toSet++
		}
	}
	if toSet > 0 {
		text += ", " + count(toSet, "baseline") + " to set"
	}
	switch {
	case len(report.Errors) == 0:
		return text + "."
	case report.Baselines != nil:
		return text + ", but " + count(len(report.Errors), "error") + "."
	}
	return text + ", but some input could not be read."
}

func count(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
