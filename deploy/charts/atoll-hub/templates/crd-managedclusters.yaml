{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: managedclusters.clusters.clusternet.io
spec:
  group: clusters.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: ManagedCluster
    listKind: ManagedClusterList
    plural: managedclusters
    shortNames:
    - mcls
    singular: managedcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.syncMode
      name: Sync-Mode
      type: string
    - jsonPath: .status.k8sVersion
      name: Kubernetes
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.clusterId
      name: Cluster-ID
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ManagedCluster is a member of the fleet. It lies in a namespace
          of its own, beside its Localizations and Descriptions.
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
            description: ManagedClusterSpec describes a member.
            properties:
              clusterId:
                description: ClusterID is a UUID. 'atoll join' takes the UID of the
                  member's kube-system namespace.
                pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                type: string
              clusterInitBaseName:
                description: ClusterInitBaseName is accepted for Clusternet's sake,
                  and reported as unsupported.
                maxLength: 512
                type: string
              clusterType:
                description: ClusterType is a description for people, such as EdgeCluster.
                type: string
              hub:
                description: Hub marks a member that is itself a hub. It stores what
                  it is given as 'atoll apply' would, and passes it on.
                type: boolean
              syncMode:
                description: SyncMode says who opens the connection between hub and
                  member.
                enum:
                - Push
                - Pull
                - Dual
                type: string
              taints:
                description: Taints keep away the Subscriptions that do not tolerate
                  them.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: a taint's effect must be NoSchedule, PreferNoSchedule or
                    NoExecute
                  rule: self.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule',
                    'NoExecute'])
            required:
            - syncMode
            type: object
            x-kubernetes-validations:
            - message: spec.hub cannot be changed; run 'atoll leave', and join again
              rule: (has(self.hub) && self.hub) == (has(oldSelf.hub) && oldSelf.hub)
          status:
            description: ManagedClusterStatus is what was last learned of a member.
            properties:
              apiserverURL:
                description: APIServerURL is where the hub reaches a member in Push
                  mode.
                type: string
              below:
                description: Below is what a member that is a hub last said of its
                  own fleet.
                properties:
                  clusters:
                    description: Clusters counts the members that are not hubs.
                    format: int32
                    type: integer
                  hubs:
                    description: Hubs counts the members that are hubs.
                    format: int32
                    type: integer
                  levels:
                    description: Levels is 1 for a hub with no hub among its members,
                      and one more than its deepest child's otherwise.
                    format: int32
                    type: integer
                  ready:
                    description: Ready counts those that are Ready, and reached through
                      hubs that are.
                    format: int32
                    type: integer
                required:
                - clusters
                - levels
                - ready
                type: object
                x-kubernetes-map-type: atomic
              capacity:
                description: Capacity is reported by the member's agent. In Push mode
                  it is set while the hub watches the member's nodes and pods, which
                  it does for Dynamic Subscriptions.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is what the nodes offer to pods.
                    type: object
                  largestFree:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: LargestFree is the most that any one node has free,
                      for each resource by itself.
                    type: object
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Limits sums the limits of their pods, as far as those
                      have any.
                    type: object
                  nodes:
                    description: Nodes counts all nodes.
                    format: int32
                    type: integer
                  readyNodes:
                    description: ReadyNodes counts those that are ready.
                    format: int32
                    type: integer
                  requested:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Requested sums the requests of their pods.
                    type: object
                  time:
                    description: Time is when these figures were first measured.
                    format: date-time
                    type: string
                required:
                - nodes
                - readyNodes
                - time
                type: object
              conditions:
                description: Conditions say whether the member is Ready and, if not,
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
              k8sVersion:
                description: KubernetesVersion is the version of the member's API
                  server.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              platform:
                description: Platform is the operating system and architecture of
                  the member's API server.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster's name becomes a label value, so it can have at most
            63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
