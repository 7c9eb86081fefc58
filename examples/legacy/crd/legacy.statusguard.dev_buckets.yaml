---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: buckets.legacy.statusguard.dev
spec:
  group: legacy.statusguard.dev
  names:
    kind: Bucket
    listKind: BucketList
    plural: buckets
    singular: bucket
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Bucket is a bucket in an object store outside the cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: BucketSpec is the desired state of a Bucket.
            properties:
              quotaGiB:
                format: int32
                minimum: 1
                type: integer
              region:
                description: |-
                  Region defaults to the operator's own. The operator writes that here, so
                  that the bucket stays where it is if the operator's region changes.
                type: string
            required:
            - quotaGiB
            type: object
          status:
            description: BucketStatus is the observed state of a Bucket.
            properties:
              conditions:
                items:
                  description: Condition is one aspect of a Bucket's health.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      description: Reason says why a condition has its status.
                      type: string
                    severity:
                      description: Severity says whether a person should look. A healthy
                        condition has none.
                      enum:
                      - Info
                      - Error
                      type: string
                    status:
                      type: string
                    type:
                      description: ConditionType names a condition.
                      enum:
                      - Ready
                      - Provisioned
                      - Degraded
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endpoint:
                type: string
              observedGeneration:
                format: int64
                type: integer
              phase:
                description: Phase sums up a Bucket in one word.
                enum:
                - Pending
                - Ready
                - Failed
                - Deleting
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
