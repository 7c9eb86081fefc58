package timeline

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// maxDiagram is about as many lines as a diagram can have and still be drawn.
const maxDiagram = 150

// Mermaid draws the timeline as a sequence diagram that ends in a note with the headline.
func (l Lines) Mermaid(headline string) string {
	var (
		actors []string
		body   strings.Builder
	)
	participant := func(name string) string {
		if !slices.Contains(actors, name) {
			actors = append(actors, name)
		}
		return fmt.Sprintf("P%d", slices.Index(actors, name))
	}
	server := participant("API server")
	rows := l.rows()
	for i, shown := range choose(slices.Collect(strings.Lines(l.String())), maxDiagram, headline) {
		r := rows[i]
		if !shown {
			continue
		}
		text := escape(r.words)
		if r.number > 0 {
			text = fmt.Sprintf("%d. %s", r.number, text)
		}
		switch r.kind {
		case remark:
			fmt.Fprintf(&body, "    Note over %s: %s\n", server, text)
		case fault:
			fmt.Fprintf(&body, "    rect rgba(255, 0, 0, 0.15)\n    Note over %s: %s\n    end\n", server, text)
		case begin, detail:
			fmt.Fprintf(&body, "    Note over %s: %s\n", participant(r.actor), text)
		case request:
			fmt.Fprintf(&body, "    %s->>%s: %s\n", participant(r.actor), server, text)
		case effect:
			fmt.Fprintf(&body, "    %s->>%s: %s\n", participant(r.actor), participant("outside systems"), text)
		}
	}
	var b strings.Builder
	b.WriteString("sequenceDiagram\n")
	for i, name := range actors {
		fmt.Fprintf(&b, "    participant P%d as %s\n", i, escape(name))
	}
	fmt.Fprintf(&b, "%s    Note over %s: %s\n", body.String(), server, escape(headline))
	return b.String()
}

// escape writes as an entity code each character that Mermaid or HTML could take for syntax.
func escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-/=()'", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
