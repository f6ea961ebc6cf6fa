{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: globalizations.apps.clusternet.io
spec:
  group: apps.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: Globalization
    listKind: GlobalizationList
    plural: globalizations
    shortNames:
    - glob
    - global
    singular: globalization
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.overridePolicy
      name: Policy
      type: string
    - jsonPath: .status.applied
      name: Applied
      type: integer
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Globalization patches templates for all clusters, or for those
          that it selects.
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
            description: GlobalizationSpec is an override for many clusters.
            properties:
              clusterAffinity:
                description: ClusterAffinity selects clusters by label. Left out,
                  it selects all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              feed:
                description: Feed picks the templates to patch. Without one, the override
                  matches nothing.
                properties:
                  apiVersion:
                    description: APIVersion gives the API group. The version takes
                      no part in matching.
                    minLength: 1
                    type: string
                  kind:
                    description: Kind of the template, or "*" for every kind.
                    minLength: 1
                    type: string
                  labelSelector:
                    description: LabelSelector narrows the match by the template's
                      own labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  name:
                    description: Name of the template. It may be left out but not
                      empty, so that an unset variable cannot widen a feed.
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace of the template.
                    type: string
                required:
                - kind
                type: object
                x-kubernetes-validations:
                - message: apiVersion is required unless kind is "*"
                  rule: self.kind == '*' || has(self.apiVersion)
              overridePolicy:
                default: ApplyLater
                description: OverridePolicy says when a change to this override reaches
                  members.
                enum:
                - ApplyNow
                - ApplyLater
                type: string
              overrides:
                description: Overrides are applied in order.
                items:
                  description: OverrideEntry is one patch.
                  properties:
                    fieldFormat:
                      description: FieldFormat is the syntax of that string. Left
                        out, it is told from the text.
                      enum:
                      - JSON
                      - YAML
                      type: string
                    fieldPath:
                      description: FieldPath is a JSON pointer to the string that
                        a field patch edits.
                      type: string
                    name:
                      description: Name identifies the entry in messages. It need
                        not be unique.
                      type: string
                    optional:
                      description: Optional skips the whole entry when a path is missing
                        or a test operation fails.
                      type: boolean
                    overrideChart:
                      description: OverrideChart makes a Helm entry patch the HelmChart
                        itself instead of its values.
                      type: boolean
                    substitute:
                      description: |-
                        Substitute fills in ${cluster.name}, ${cluster.id}, ${cluster.namespace},
                        ${cluster.labels.KEY} and ${cluster.annotations.KEY} in the value's strings.
                      type: boolean
                    type:
                      description: OverrideType says how an entry's value is read.
                      enum:
                      - JSONPatch
                      - MergePatch
                      - StrategicMergePatch
                      - FieldJSONPatch
                      - FieldMergePatch
                      - Image
                      - Helm
                      type: string
                    value:
                      description: Value is the patch, as JSON or YAML text.
                      type: string
                  required:
                  - type
                  - value
                  type: object
                  x-kubernetes-validations:
                  - message: fieldPath is required for FieldJSONPatch and FieldMergePatch
                    rule: '!(self.type in [''FieldJSONPatch'', ''FieldMergePatch''])
                      || (has(self.fieldPath) && size(self.fieldPath) > 0)'
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              priority:
                default: 500
                description: Priority orders overrides of one kind. The highest is
                  applied last, and so wins.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
            type: object
          status:
            description: OverrideStatus counts the clusters that an override reaches.
              Each is counted once, by its worst state.
            properties:
              applied:
                description: Applied counts the clusters whose Descriptions hold the
                  override as it is now.
                format: int32
                type: integer
              conditions:
                description: Conditions say whether the object is Ready and, if not,
                  why.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failed:
                description: Failed counts the clusters for which it cannot be applied.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              pending:
                description: Pending counts the clusters that are yet to get it, or
                  to lose it.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
