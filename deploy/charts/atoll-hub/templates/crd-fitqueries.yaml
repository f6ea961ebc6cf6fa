{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: fitqueries.clusters.clusternet.io
spec:
  group: clusters.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: FitQuery
    listKind: FitQueryList
    plural: fitqueries
    singular: fitquery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.generation
      name: Asked
      type: integer
    - jsonPath: .status.observedGeneration
      name: Answered
      type: integer
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          FitQuery holds the scheduler's standing questions about room in one cluster, and its agent's answers.
          It exists while a Dynamic Subscription could use the cluster. Only the hub and the agent write it.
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
            description: FitQuerySpec is what the hub asks.
            properties:
              questions:
                description: Questions are JSON objects, one to a line, compressed
                  with gzip. They are answered in order.
                format: byte
                type: string
            type: object
          status:
            description: FitQueryStatus is what the agent answers. It answers again
              whenever the cluster's nodes and pods make a difference.
            properties:
              answers:
                description: Answers is a JSON array with one entry for each question.
                type: string
              message:
                description: Message says why there are none.
                maxLength: 2048
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that is answered.
                format: int64
                type: integer
              state:
                description: State is Ready if there are answers.
                enum:
                - Warming
                - Ready
                - Stale
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
