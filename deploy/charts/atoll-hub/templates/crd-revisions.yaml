{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: revisions.apps.clusternet.io
spec:
  group: apps.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: Revision
    listKind: RevisionList
    plural: revisions
    shortNames:
    - rev
    singular: revision
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.subscription
      name: Subscription
      type: string
    - jsonPath: .spec.number
      name: Number
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Revision is a Subscription's templates and Globalizations, frozen
          and numbered. The hub writes it.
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
            description: RevisionSpec cannot be changed.
            properties:
              charts:
                description: Charts lists the digests of the chart archives that it
                  is pinned to, which the hub keeps.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              number:
                description: Number counts up from 1.
                format: int64
                minimum: 1
                type: integer
              objects:
                description: Objects lists the templates in the payload.
                items:
                  description: ObjectRef identifies a template, and the object that
                    it becomes in a member.
                  properties:
                    group:
                      description: Group is empty for the core API group.
                      type: string
                    kind:
                      description: Kind of the object.
                      type: string
                    name:
                      description: Name of the object.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              payload:
                description: Payload holds the templates and HelmCharts, and every
                  Globalization whose feed matches one of them or may match inside
                  a chart.
                properties:
                  data:
                    description: 'Data is the encoded content. No CEL rule may read
                      it: the API server would take it for URL-safe base64.'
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
                    description: Secrets names, in order, the Secrets that hold the
                      parts of the encoded content.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - digest
                - encoding
                type: object
                x-kubernetes-map-type: atomic
              subscription:
                description: Subscription is the name of the Subscription, which is
                  in the same namespace.
                type: string
            required:
            - number
            - payload
            - subscription
            type: object
            x-kubernetes-validations:
            - message: a Revision cannot be changed
              rule: self.subscription == oldSelf.subscription && self.number == oldSelf.number
                && self.payload.digest == oldSelf.payload.digest
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
