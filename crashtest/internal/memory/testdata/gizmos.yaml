apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gizmos.example.com
spec:
  group: example.com
  names: {kind: Gizmo, plural: gizmos}
  scope: Namespaced
  versions:
    - &version
      name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 8}
            spec:
              type: object
              default: {}
              x-kubernetes-validations:
                - rule: "!has(oldSelf.class) || (has(self.class) && self.class == oldSelf.class)"
              properties:
                replicas: {type: integer, minimum: 0, default: 1}
                class: {type: string, enum: [small, large]}
                note: {type: string, nullable: true}
                limit: {x-kubernetes-int-or-string: true}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                pair: {type: object, maxProperties: 1, additionalProperties: {type: integer}}
                zones:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      weight: {type: integer, maximum: 9, default: 1}
                ports:
                  type: array
                  minItems: 1
                  maxItems: 2
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, pattern: "^[a-z]$"}
                      protocol: {type: string, default: TCP}
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer}
                replicas: {type: integer}
                phase: {type: string, maxLength: 8}
                since: {type: string, format: date-time}
    - <<: *version
      name: v2
      storage: false
