package crdcheck

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
)

const (
	crdKind     = "CustomResourceDefinition"
	crdListKind = crdKind + "List"
)

// checkText checks the CRDs in one file.
func (c checker) checkText(file string, text io.Reader) Report {
	var (
		report Report
		size   int
		// beforeList is the report as it was before a long list. kubectl writes the kind after the items,
		// so they are checked on trust, and taken back if they prove to belong to something else.
		beforeList *Report
	)
	for doc := range documents(text) {
		var implied envelope
		switch {
		case doc.unfinished:
			implied.Kind = crdListKind
			beforeList = cmp.Or(beforeList, ptr.To(report))
		case beforeList != nil && doc.err == nil && !isList(doc.json):
			report, beforeList = *beforeList, nil
		default:
			beforeList = nil
		}
		var found Report
		if doc.err != nil {
			found.fail(file, doc.err)
		} else {
			found = c.checkDocument(file, doc.json, implied)
		}
		if size += found.size(); size > c.maxReport {
			report.fail(file, fmt.Errorf("its report is larger than the limit of %d MiB: split it into several files", c.maxReport>>20))
			break
		}
		report.add(found)
	}
	// Each document of a template fails for the same reason, which is worth saying once.
	isTemplate := func(m Message) bool { return strings.HasSuffix(m.Text, renderFirst) }
	if first := slices.IndexFunc(report.Errors, isTemplate); first >= 0 {
		report.Errors = report.Errors[first : first+1]
	}
	return report
}

// envelope is what tells a CRD from a list and from other documents. Those may hold anything under
// these keys, hence the loose types.
type envelope struct {
	APIVersion any             `json:"apiVersion"`
	Kind       any             `json:"kind"`
	Items      json.RawMessage `json:"items"`
}

// envelopeOf takes the type from implied where the document states none, as in a list straight from the server.
func envelopeOf(doc []byte, implied envelope) (envelope, error) {
	switch doc[0] {
	case '[':
		return envelope{Kind: "List", Items: doc}, nil
	case '{':
		err := utiljson.Unmarshal(doc, &implied)
		return implied, err
	}
	return envelope{}, nil
}

func isList(doc []byte) bool {
	head, _ := envelopeOf(doc, envelope{}) // checkDocument reports the error
	return head.Kind == "List" || head.Kind == crdListKind
}

func (c checker) checkDocument(file string, doc []byte, implied envelope) (r Report) {
	head, err := envelopeOf(doc, implied)
	if err != nil {
		r.fail(file, err)
		return r
	}
	apiVersion, _ := head.APIVersion.(string)
	switch head.Kind {
	case crdKind:
		if group, _, ok := strings.Cut(apiVersion, "/"); ok && group != apiextensionsv1.GroupName &&
			strings.Contains(group, ".") && !strings.HasPrefix(group, "apiext") {
			return r // a namesake in somebody's own group
		}
		return c.checkEncoded(file, apiVersion, doc)
	case crdListKind:
		implied = envelope{APIVersion: apiVersion, Kind: crdKind}
	case "List":
		implied = envelope{}
	default:
		return r
	}
	var items []json.RawMessage
	if len(head.Items) > 0 && utiljson.Unmarshal(head.Items, &items) != nil {
		r.fail(file, fmt.Errorf("the items of a %s are not a list", head.Kind))
	}
	for _, item := range items {
		r.add(c.checkDocument(file, item, implied))
	}
	return r
}

func (c checker) checkEncoded(file, apiVersion string, doc []byte) (r Report) {
	// The decoder carries on past a value of the wrong type, so the name is there for the message.
	var crd apiextensionsv1.CustomResourceDefinition
	err := utiljson.Unmarshal(doc, &crd)
	spec := crd.Spec
	switch {
	case strings.Contains(apiVersion+crd.Name+spec.Group+spec.Names.Kind, "{{"):
		err = errors.New("an unrendered Helm template; " + renderFirst)
	case err == nil && crd.Name != "" && spec.Names.Kind == "" && (spec.Group == "" || len(spec.Versions) == 0):
		r.note(Location{File: file, CRD: crd.Name}, "skipped: only part of a CRD, such as a kustomize patch")
	case apiVersion == apiextensionsv1.GroupName+"/v1beta1":
		err = fmt.Errorf("it uses %s, which Kubernetes stopped serving in 1.22: "+
			"convert it to %s, or generate it again with a current controller-gen",
			apiVersion, apiextensionsv1.SchemeGroupVersion)
	case apiVersion != apiextensionsv1.SchemeGroupVersion.String():
		err = fmt.Errorf("its apiVersion is %q, and must be %s", apiVersion, apiextensionsv1.SchemeGroupVersion)
	case err != nil && templateAction.Match(doc):
		err = fmt.Errorf("%w: it looks like an unrendered Helm template; %s", err, renderFirst)
	case err == nil:
		r, err = c.checkCRD(file, &crd)
	}
	if err != nil {
		r.fail(file, fmt.Errorf("%s: %w", cmp.Or(crd.Name, "a "+crdKind), err))
	}
	return r
}
