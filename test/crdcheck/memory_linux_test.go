package crdcheck_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const (
	// largeCluster is the size of kubectl get crd -o yaml on a cluster with a few cloud providers' CRDs.
	largeCluster = 33_000_000
	memoryTarget = 256 << 20
	// addressSpace is in KiB, as ulimit takes it.
	addressSpace = 4_000_000_000 >> 10
)

// listForm is how kubectl writes a list.
type listForm struct {
	head, between, tail string
	item                func(crd []byte) ([]byte, error)
}

var (
	yamlList = listForm{"apiVersion: v1\nitems:\n", "", "kind: List\n", func(crd []byte) ([]byte, error) {
		return yaml.JSONToYAML([]byte("[" + string(crd) + "]"))
	}}
	jsonList = listForm{"{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", ",\n", "\n    ],\n    \"kind\": \"List\"\n}\n", func(crd []byte) ([]byte, error) {
		var out bytes.Buffer
		err := json.Indent(&out, crd, "        ", "    ")
		return out.Bytes(), err
	}}
)

// BenchmarkLongList runs the command on lists of Cluster API's CRDs, under a cap on its address space, and fails
// if it misses the target for its peak memory.
func BenchmarkLongList(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "crdcheck")
	goCommand(b, "../..", "build", "-o", binary, "./cmd/crdcheck")
	for _, tc := range []struct {
		name         string
		form         listForm
		size         int
		utf16, stdin bool
	}{
		{name: "YAML-33MB", form: yamlList, size: largeCluster},
		{name: "YAML-330MB", form: yamlList, size: 10 * largeCluster},
		{name: "YAML-330MB-UTF16-stdin", form: yamlList, size: 10 * largeCluster / 2, utf16: true, stdin: true},
		{name: "JSON-33MB", form: jsonList, size: largeCluster},
		{name: "JSON-330MB-stdin", form: jsonList, size: 10 * largeCluster, stdin: true},
	} {
		b.Run(tc.name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "crds")
			crds := writeList(b, path, tc.form, tc.size, tc.utf16)
			script := `exec "$0" "$1"`
			if tc.stdin {
				script = `exec "$0" - <"$1"`
			}
			peak := 0
			for b.Loop() {
				report, used := runCapped(b, script, binary, path)
				if want := fmt.Sprintf("Checked %d CRDs", crds); !strings.Contains(report, want) {
					b.Fatalf("the report lacks %q", want)
				}
				peak = max(peak, used)
			}
			b.ReportMetric(float64(crds), "CRDs")
			b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
			if peak == 0 || peak > memoryTarget {
				b.Errorf("MISSED: the peak is %d MiB, and the target at most %d MiB", peak>>20, memoryTarget>>20)
			}
		})
	}
}

func writeList(b *testing.B, path string, form listForm, size int, utf16 bool) (crds int) {
	fatalIf := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	sources, err := filepath.Glob(goCommand(b, ".", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api") + "/core/config/crd/bases/*.yaml")
	fatalIf(err)
	var items [][]byte
	for _, source := range sources {
		item, err := os.ReadFile(source)
		fatalIf(err)
		item, err = yaml.YAMLToJSON(item)
		fatalIf(err)
		item, err = form.item(item)
		fatalIf(err)
		items = append(items, item)
	}
	file, err := os.Create(path)
	fatalIf(err)
	var encoded io.Writer = file
	if utf16 {
		encoded = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Writer(file)
	}
	out := bufio.NewWriter(encoded) // it keeps the first error for Flush
	for lead := form.head; size > 0; lead, crds = form.between, crds+1 {
		n, _ := fmt.Fprintf(out, "%s%s", lead, items[crds%len(items)])
		size -= n
	}
	_, _ = out.WriteString(form.tail)
	fatalIf(out.Flush())
	fatalIf(file.Close())
	return crds
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// runCapped reads the peak while the report is printed. The one in the exit status would include this process's own.
func runCapped(b *testing.B, script string, args ...string) (report string, peak int) {
	command := exec.CommandContext(b.Context(), "sh", append([]string{"-c", fmt.Sprint("ulimit -v ", addressSpace, " && ", script)}, args...)...)
	command.Stderr = os.Stderr
	stdout, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	var printed strings.Builder
	for {
		n, _ := io.CopyN(&printed, stdout, 32<<10)
		state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		if match := highWaterMark.FindSubmatch(state); match != nil {
			kib, _ := strconv.Atoi(string(match[1]))
			peak = kib << 10
		}
		if n == 0 {
			break
		}
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != 1 {
		b.Fatalf("crdcheck should have findings and no error: %v", err)
	}
	return printed.String(), peak
}
