// Package mask takes out of a text what those who can read an object must not see. It
// leaves ordinary text as it is, and its time is linear in the text.
package mask

import (
	"regexp"
	"strings"
)

const hidden = "***"

// Error is for the text of an error or a panic.
func Error(text string) string { return replace(anyQuery, Message(text), maskQuery) }

// Message is for text that was written for the public, but may quote an error. It keeps the
// query of a link.
func Message(text string) string {
	return credentials(replace(failedRequest, Quotes(text), maskQuery))
}

// The cause of a status.Failure stands between these.
const causeOpens, causeCloses = " ⟦cause: ", "⟧"

var unbracket = strings.NewReplacer("⟦", "[", "⟧", "]")

// Private sets a text off, so that it is cut however it is later wrapped or quoted.
func Private(text string) string { return causeOpens + unbracket.Replace(text) + causeCloses }

// A cause that has lost its end, as in a message that was cut short, goes to the end of the text.
var private = regexp.MustCompile(`\s?⟦cause: [^⟧]*⟧?|\s?\\u27e6cause: (?s:.*?)(?:\\u27e7|$)`)

// Quotes cuts only private causes, and objects that the API server has quoted.
func Quotes(text string) string {
	if strings.Contains(text, causeOpens[1:]) || strings.Contains(text, `\u27e6`) {
		text = private.ReplaceAllString(text, "")
	}
	return refusedObjects(text)
}

var (
	anyQuery = regexp.MustCompile(`[\w/]\?([\w.%\[\]-]+[=&][^\s"'<>]*)`)
	// net/http words an error as: Get "https://host/path?query": cause
	failedRequest = regexp.MustCompile(`"\w+://[^\s"?]*\?([^\s"]*)"(?::|$)`)
	queryValue    = regexp.MustCompile(`=[^&]+`)
)

func maskQuery(query string) string {
	query, tail := cutPunctuation(query)
	return queryValue.ReplaceAllLiteralString(query, "="+hidden) + tail
}

// punctuation at the end of a value more likely belongs to the sentence around it.
const punctuation = `.,:;)]}\'`

func cutPunctuation(value string) (_, tail string) {
	rest := strings.TrimRight(value, punctuation)
	return rest, value[len(rest):]
}

// replace rewrites the first group of each match.
func replace(pattern *regexp.Regexp, text string, rewrite func(string) string) string {
	var out strings.Builder
	end := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[end:match[2]])
		out.WriteString(rewrite(text[match[2]:match[3]]))
		end = match[3]
	}
	if end == 0 {
		return text
	}
	return out.String() + text[end:]
}
