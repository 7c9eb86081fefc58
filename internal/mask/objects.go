package mask

import (
	"regexp"
	"strconv"
	"strings"
)

// An object that the server quotes may hold anything in a spec, or in a Secret.

const omitted = "(object omitted)"

// The start of an object as JSON, quoted JSON, a Go map or a Go struct.
const objectStart = `\\*"?(?:\[?\{\\*"|(?:\[\])?map\[|\[\]interface \{\}\{|&?[\w.]+\{[A-Z]\w*:)`

// A diff is unified or, before Kubernetes 1.34, of Go values. Its lines begin with white
// space or a sign. If they are escaped, it is cut to the end of the text.
const diff = `(\n(?:--- .*\n\+\+\+ .*\n)?(?:@@ -\d|[ \x{a0}]+&?[\w.]+\{\n[-+ \x{a0}]).*(?:\n[-+@\\ \t\x{a0}].*)*` +
	`|\\n(?:--- |@@ -\d|(?:[ \x{a0}]|\\u00a0)+&?[\w.]+\{\\n).*)`

var (
	anyObject = regexp.MustCompile(`(` + objectStart + `)`)
	// The server's field errors are known by their text even once flattened.
	refusedObject = regexp.MustCompile(`(?:Invalid|Unsupported|Duplicate) value: (` + objectStart + `)`)
	anyDiff       = regexp.MustCompile(diff)
)

// Objects cuts every object from a text that is known to be the server's.
func Objects(text string) string { return cutObjects(anyObject, cutDiffs(text)) }

func refusedObjects(text string) string {
	if start := strings.Index(text, "Forbidden: "); start >= 0 {
		text = text[:start] + cutDiffs(text[start:])
	}
	if !strings.Contains(text, " value: ") {
		return text
	}
	return cutObjects(refusedObject, text)
}

func cutDiffs(text string) string { return anyDiff.ReplaceAllLiteralString(text, " "+omitted) }

// cutObjects cuts each object whose start is the pattern's group. An unquoted
// one may have brackets in its strings, so it is cut to the last bracket of all.
func cutObjects(pattern *regexp.Regexp, text string) string {
	var kept strings.Builder
	for match := pattern.FindStringSubmatchIndex(text); match != nil; match = pattern.FindStringSubmatchIndex(text) {
		kept.WriteString(text[:match[2]] + omitted)
		object := text[match[2]:]
		end := len(object)
		if quoted, err := strconv.QuotedPrefix(object); err == nil {
			end = len(quoted)
		} else if last := strings.LastIndexAny(object, "}]"); last >= match[3]-match[2] {
			end = last + 1
		}
		text = object[end:]
	}
	return kept.String() + text
}
