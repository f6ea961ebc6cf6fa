{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: manifests.apps.clusternet.io
spec:
  group: apps.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: Manifest
    listKind: ManifestList
    plural: manifests
    singular: manifest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .template.kind
      name: Kind
      type: string
    - jsonPath: .template.metadata.namespace
      name: Template-Namespace
      type: string
    - jsonPath: .template.metadata.name
      name: Template-Name
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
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
        description: 'Manifest stores one template: a Kubernetes object that is distributed
          to members and never runs on the hub.'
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
          payload:
            description: Payload holds the whole object when it is a Secret, or is
              too large for the template field.
            properties:
              data:
                description: 'Data is the encoded content. No CEL rule may read it:
                  the API server would take it for URL-safe base64.'
                format: byte
                type: string
              digest:
                description: Digest is the SHA-256 of the content before compression,
                  as "sha256:HEX".
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              encoding:
                description: PayloadEncoding says how a payload's bytes are packed.
                enum:
                - zstd
                type: string
              secrets:
                description: Secrets names, in order, the Secrets that hold the parts
                  of the encoded content.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            required:
            - digest
            - encoding
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: Observation is the part of a status that every kind has.
            properties:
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
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
            type: object
          template:
            description: Template is the object as written. With a payload, it holds
              only the object's identity and labels.
            properties:
              apiVersion:
                description: APIVersion of the object.
                pattern: ^([^/]+/)?[^/]+$
                type: string
              kind:
                description: Kind of the object.
                minLength: 1
                type: string
              metadata:
                description: Metadata of the object, which needs at least a name.
                properties:
                  name:
                    description: Name of the object.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - apiVersion
            - kind
            - metadata
            type: object
            x-kubernetes-map-type: atomic
            x-kubernetes-preserve-unknown-fields: true
        required:
        - template
        type: object
        x-kubernetes-validations:
        - message: 'a Secret''s data may only be stored in Secrets: use ''atoll apply'',
            or apply what ''atoll apply --dry-run -o yaml'' prints'
          rule: self.template.apiVersion != 'v1' || self.template.kind != 'Secret'
            || (has(self.payload) && has(self.payload.secrets))
    served: true
    storage: true
    subresources:
      status: {}
