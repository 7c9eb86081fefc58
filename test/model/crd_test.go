package model

import (
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// An age is the set of ways in which a CRD differs from the Go type. Zero is current.
type age int

const (
	lacksStamps  age = 1 << iota // conditions have no observedGeneration
	lacksZone                    // list items and map values have no zone
	defaultClass                 // map values have a default for class
	addsOwner                    // list items have an owner, which only other writers know
	ages                         // how many there are
)

func (a age) has(some age) bool { return a&some != 0 }

func (a age) String() string {
	var names []string
	for i, name := range []string{"lacks stamps", "lacks zone", "defaults class", "adds owner"} {
		if a.has(1 << i) {
			names = append(names, name)
		}
	}
	return fmt.Sprintf("%q", names)
}

func (a age) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "model.example.com", Version: "v1", Kind: fmt.Sprintf("Age%dThing", int(a))}
}

const crdTemplate = `
metadata: {name: PLURAL.model.example.com}
spec:
  group: model.example.com
  scope: Namespaced
  names: {kind: KIND, plural: PLURAL}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer}}}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              phase: {type: string}
              count: {type: integer}
              members: {type: array, items: {type: string}}
              details: {type: object, additionalProperties: {type: string}}
              volumes: &map
                type: object
                additionalProperties:
                  type: object
                  properties: {ZONE name: {type: string}, value: {type: string}, class: {DEFAULT type: string}}
              shared: *map
              leader: &item
                type: object
                required: [name]
                properties: {ZONE OWNER name: {type: string}, value: {type: string}, class: {type: string}}
              steps: {type: array, items: *item}
              ports: {type: array, items: *item, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name]}
              raw: {type: object, x-kubernetes-preserve-unknown-fields: true}
              parents:
                type: array
                items:
                  type: object
                  properties:
                    parentRef: *item
                    controllerName: {type: string}
                    conditions: {type: array, minItems: 1, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    STAMP
                    type: {type: string}
                    status: {type: string, enum: ["True", "False", "Unknown"]}
                    reason: {type: string, minLength: 1, maxLength: 1024}
                    message: {type: string, maxLength: 32768}
                    lastTransitionTime: {type: string, format: date-time}
                    severity: {type: string}
`

// crds returns one CRD of each age.
func crds() (all []*apiextensionsv1.CustomResourceDefinition) {
	when := func(present bool, text string) string {
		if present {
			return text
		}
		return ""
	}
	for a := range ages {
		text := strings.NewReplacer(
			"KIND", a.kind().Kind, "PLURAL", strings.ToLower(a.kind().Kind)+"s",
			"STAMP", when(!a.has(lacksStamps), "observedGeneration: {type: integer, minimum: 0}"),
			"ZONE", when(!a.has(lacksZone), "zone: {type: string},"),
			"DEFAULT", when(a.has(defaultClass), "default: standard,"),
			"OWNER", when(a.has(addsOwner), "owner: {type: string},"),
		).Replace(crdTemplate)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		check(yaml.UnmarshalStrict([]byte(text), crd))
		all = append(all, crd)
	}
	return all
}
