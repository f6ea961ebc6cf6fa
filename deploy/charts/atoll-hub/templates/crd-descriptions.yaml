{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: descriptions.apps.clusternet.io
spec:
  group: apps.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: Description
    listKind: DescriptionList
    plural: descriptions
    shortNames:
    - desc
    singular: description
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.revision
      name: Revision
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
        description: |-
          Description is what one Subscription gives one cluster. The hub writes its spec, and delivery its status.
          Deleting a Description leaves its objects running; only spec.remove removes them.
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
            description: 'DescriptionSpec is self-contained: delivery reads nothing
              outside the Description''s namespace.'
            properties:
              adopt:
                description: Adopt repeats the Subscription's spec.adopt.
                type: boolean
              change:
                description: Change is the latest change of content.
                properties:
                  cause:
                    description: Cause says what made the cluster due, as 'atoll history'
                      shows it.
                    type: string
                  keeps:
                    description: Keeps lists the Revisions that undoing this change,
                      or its series, needs.
                    items:
                      format: int64
                      type: integer
                    type: array
                    x-kubernetes-list-type: atomic
                  number:
                    description: Number counts up from 1.
                    format: int64
                    type: integer
                  restores:
                    description: Restores is the number of the earlier change that
                      a rollback brought back.
                    format: int64
                    type: integer
                  series:
                    description: Series is that of the rollout which made the change,
                      or made one before it and had not completed yet.
                    type: string
                  time:
                    description: Time is when the hub made the change.
                    format: date-time
                    type: string
                required:
                - cause
                - number
                - time
                type: object
                x-kubernetes-map-type: atomic
              earlierCharts:
                description: EarlierCharts lists the digests of the chart archives
                  that rolling back to the history needs beside those of Revisions.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              failedOver:
                description: |-
                  FailedOver is set when the cluster lost its static shares by being unreachable.
                  It holds a digest of the rules of dividing, and counts until they change.
                type: string
              history:
                description: History holds the changes before it, each with its Revision's
                  number and its sources.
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
              hub:
                description: Hub is set when the cluster is a child hub, which stores
                  the objects as 'atoll apply' would and runs none.
                type: boolean
              ignoreFields:
                description: IgnoreFields repeats the Subscription's spec.ignoreFields.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              inputs:
                description: Inputs is what the hub compares to tell whether the cluster
                  is due.
                properties:
                  charts:
                    description: Charts lists what each HelmChart was pinned to. A
                      new pin alone makes no cluster due.
                    items:
                      description: AppliedChart is the archive that one cluster got
                        for a HelmChart.
                      properties:
                        digest:
                          description: Digest is the SHA-256 of the archive.
                          type: string
                        name:
                          description: Name is the HelmChart's NAMESPACE/NAME.
                          type: string
                        version:
                          description: Version is the chart's exact version.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  clusterSync:
                    description: ClusterSync is the last sync request for this cluster
                      alone that was honoured.
                    type: string
                  overrides:
                    description: Overrides lists those that reached the cluster, in
                      the order of their application.
                    items:
                      description: AppliedOverride is one version of an override,
                        as one cluster got it.
                      properties:
                        digest:
                          description: Digest covers the override's priority, feed
                            and entries, and the values substituted for the cluster.
                          type: string
                        idle:
                          description: |-
                            Idle marks an ApplyNow override that matched none of a chart's objects. It is recorded since other values can make
                            it match, and that is then part of their change and not a reason of its own.
                          type: boolean
                        kind:
                          description: Kind is Globalization or Localization.
                          type: string
                        name:
                          description: Name of the override.
                          type: string
                        policy:
                          description: OverridePolicy says when a change to an override
                            reaches members.
                          enum:
                          - ApplyNow
                          - ApplyLater
                          type: string
                      required:
                      - digest
                      - kind
                      - name
                      - policy
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  subscriptionGeneration:
                    description: SubscriptionGeneration is the generation that was
                      rendered.
                    format: int64
                    type: integer
                  subscriptionUID:
                    description: SubscriptionUID tells the Subscription from an earlier
                      one of the same name.
                    type: string
                  sync:
                    description: Sync is the last sync request for all clusters that
                      was honoured.
                    type: string
                  templates:
                    description: Templates is a digest of the templates' content.
                    type: string
                required:
                - subscriptionGeneration
                - subscriptionUID
                - templates
                type: object
                x-kubernetes-map-type: atomic
              payload:
                description: Payload holds the rendered objects.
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
              preserveOnDeletion:
                description: PreserveOnDeletion repeats the Subscription's spec.preserveOnDeletion.
                type: boolean
              remove:
                description: Remove tells the member to remove the objects. The Description
                  stays until the member confirms.
                type: boolean
              retain:
                description: |-
                  Retain lists objects that left this Description for a Subscription which has not delivered them yet.
                  The member does not delete them meanwhile.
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
              revision:
                description: Revision is the number of the Revision that was rendered.
                format: int64
                type: integer
              shares:
                description: Shares replace the replica counts of the divided workloads
                  in the payload. They are no change of content.
                items:
                  description: Share is a cluster's part of a divided workload.
                  properties:
                    awaited:
                      description: Awaited is set while another cluster keeps replicas
                        until these are ready.
                      type: boolean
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
                    path:
                      description: Path is the JSON pointer to the replica count.
                      type: string
                    replicas:
                      description: Replicas is how many the cluster runs.
                      format: int32
                      type: integer
                    victims:
                      description: Victims names the pods that are to go first when
                        the share falls.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - kind
                  - name
                  - path
                  - replicas
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              sources:
                description: Sources holds the Localizations and the cluster's facts
                  with which the Revision was rendered.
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
                description: SubscriptionRef names a Subscription.
                properties:
                  name:
                    description: Name of the Subscription.
                    type: string
                  namespace:
                    description: Namespace of the Subscription.
                    type: string
                required:
                - name
                - namespace
                type: object
              suspend:
                description: Suspend repeats the Subscription's spec.suspend.
                type: boolean
            required:
            - inputs
            - payload
            - revision
            - sources
            - subscription
            type: object
          status:
            description: |-
              DescriptionStatus is the member's report. The reason of its Ready condition is one of Ready,
              Progressing, Unhealthy, DeliveryFailed, Suspended, Removing and Removed.
            properties:
              below:
                description: Below is a child hub's count of the clusters that it
                  passes the objects on to.
                properties:
                  clusters:
                    description: Clusters counts the selected clusters.
                    format: int32
                    type: integer
                  failed:
                    description: Failed counts those where rendering or delivery failed,
                      or an object reports failure.
                    format: int32
                    type: integer
                  hubs:
                    description: Hubs counts the hubs on the way. They are not among
                      the clusters.
                    format: int32
                    type: integer
                  pending:
                    description: Pending counts those with a change to an override
                      that is yet to be released.
                    format: int32
                    type: integer
                  ready:
                    description: Ready counts those that are known to be current and
                      healthy.
                    format: int32
                    type: integer
                required:
                - clusters
                - ready
                type: object
                x-kubernetes-map-type: atomic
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
              kept:
                description: Kept lists the first objects that left the Description
                  and were not deleted.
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
              keptObjects:
                description: KeptObjects counts all such objects.
                format: int32
                type: integer
              lastDrift:
                description: LastDrift is the most recent change in the member that
                  was undone.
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
                  time:
                    description: Time is when the object was repaired.
                    format: date-time
                    type: string
                required:
                - kind
                - name
                - time
                type: object
              objects:
                description: Objects counts the objects in the payload.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              readyObjects:
                description: ReadyObjects counts those that are applied and healthy.
                format: int32
                type: integer
              readyReplicas:
                description: ReadyReplicas sums the delivered workloads' ready replicas.
                format: int32
                type: integer
              replicas:
                description: Replicas sums what the delivered workloads ask for.
                format: int32
                type: integer
              shares:
                description: Shares reports on each of spec.shares.
                items:
                  description: ShareStatus is the member's report on a Share.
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
                    readyReplicas:
                      description: ReadyReplicas never exceeds the share that was
                        delivered.
                      format: int32
                      type: integer
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unready:
                description: Unready describes the first objects that are not applied
                  and healthy, failures first.
                items:
                  description: ObjectStatus says why one object is not ready.
                  properties:
                    group:
                      description: Group is empty for the core API group.
                      type: string
                    kind:
                      description: Kind of the object.
                      type: string
                    message:
                      description: Message gives the details.
                      type: string
                    name:
                      description: Name of the object.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    reason:
                      description: Reason is one word, such as InProgress, Failed,
                        NotOwned, Clash, Immutable or Rejected.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
