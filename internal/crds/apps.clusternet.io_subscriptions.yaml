---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: subscriptions.apps.clusternet.io
spec:
  group: apps.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: Subscription
    listKind: SubscriptionList
    plural: subscriptions
    shortNames:
    - sub
    - subs
    singular: subscription
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.desiredReleases
      name: Clusters
      type: integer
    - jsonPath: .status.completedReleases
      name: Healthy
      type: integer
    - jsonPath: .status.pendingClusters
      name: Pending
      type: integer
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.unplacedReplicas
      name: Unplaced
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Subscription says which templates go to which clusters.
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
            description: SubscriptionSpec says what goes where, and how it is looked
              after.
            properties:
              adopt:
                description: Adopt takes over objects that already exist in a member
                  and are not Atoll's.
                type: boolean
              clusterTolerations:
                description: ClusterTolerations admit clusters that have taints.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              confirmRemovals:
                default: true
                description: |-
                  ConfirmRemovals makes a change of selectors or labels wait for 'atoll promote' when it would take
                  the Subscription off more than three clusters, and over half of them.
                type: boolean
              dividingScheduling:
                description: DividingScheduling says how the Dividing strategy splits
                  replicas.
                properties:
                  dynamicDividing:
                    description: DynamicDividingSpec bounds and steers dividing by
                      room.
                    properties:
                      maxClusters:
                        description: MaxClusters is the most clusters to use, for
                          all workloads of the Subscription together.
                        format: int32
                        type: integer
                      minClusters:
                        description: MinClusters is the fewest clusters to use. One
                          replica stays unplaced for each that cannot be found.
                        format: int32
                        type: integer
                      preferredClusters:
                        description: PreferredClusters are matched against cluster
                          labels.
                        items:
                          description: |-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the
                                corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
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
                              type: object
                              x-kubernetes-map-type: atomic
                            weight:
                              description: Weight associated with matching the corresponding
                                nodeSelectorTerm, in the range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      strategy:
                        default: Spread
                        description: DynamicStrategy says whether dynamic dividing
                          uses many clusters or few.
                        enum:
                        - Spread
                        - Binpack
                        type: string
                      topologySpreadConstraints:
                        description: TopologySpreadConstraints take their domains
                          from cluster labels.
                        items:
                          description: TopologySpreadConstraint specifies how to spread
                            matching pods among the given topology.
                          properties:
                            labelSelector:
                              description: |-
                                LabelSelector is used to find matching pods.
                                Pods that match this label selector are counted to determine the number of pods
                                in their corresponding topology domain.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                            matchLabelKeys:
                              description: |-
                                MatchLabelKeys is a set of pod label keys to select the pods over which
                                spreading will be calculated. The keys are used to lookup values from the
                                incoming pod labels, those key-value labels are ANDed with labelSelector
                                to select the group of existing pods over which spreading will be calculated
                                for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                                MatchLabelKeys cannot be set when LabelSelector isn't set.
                                Keys that don't exist in the incoming pod labels will
                                be ignored. A null or empty list means only match against labelSelector.

                                This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            maxSkew:
                              description: |-
                                MaxSkew describes the degree to which pods may be unevenly distributed.
                                When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference
                                between the number of matching pods in the target topology and the global minimum.
                                The global minimum is the minimum number of matching pods in an eligible domain
                                or zero if the number of eligible domains is less than MinDomains.
                                For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                                labelSelector spread as 2/2/1:
                                In this case, the global minimum is 1.
                                | zone1 | zone2 | zone3 |
                                |  P P  |  P P  |   P   |
                                - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2;
                                scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2)
                                violate MaxSkew(1).
                                - if MaxSkew is 2, incoming pod can be scheduled onto any zone.
                                When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence
                                to topologies that satisfy it.
                                It's a required field. Default value is 1 and 0 is not allowed.
                              format: int32
                              type: integer
                            minDomains:
                              description: |-
                                MinDomains indicates a minimum number of eligible domains.
                                When the number of eligible domains with matching topology keys is less than minDomains,
                                Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed.
                                And when the number of eligible domains with matching topology keys equals or greater than minDomains,
                                this value has no effect on scheduling.
                                As a result, when the number of eligible domains is less than minDomains,
                                scheduler won't schedule more than maxSkew Pods to those domains.
                                If value is nil, the constraint behaves as if MinDomains is equal to 1.
                                Valid values are integers greater than 0.
                                When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                                For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same
                                labelSelector spread as 2/2/2:
                                | zone1 | zone2 | zone3 |
                                |  P P  |  P P  |  P P  |
                                The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0.
                                In this situation, new pod with the same labelSelector cannot be scheduled,
                                because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones,
                                it will violate MaxSkew.
                              format: int32
                              type: integer
                            nodeAffinityPolicy:
                              description: |-
                                NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector
                                when calculating pod topology spread skew. Options are:
                                - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations.
                                - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                                If this value is nil, the behavior is equivalent to the Honor policy.
                              type: string
                            nodeTaintsPolicy:
                              description: |-
                                NodeTaintsPolicy indicates how we will treat node taints when calculating
                                pod topology spread skew. Options are:
                                - Honor: nodes without taints, along with tainted nodes for which the incoming pod
                                has a toleration, are included.
                                - Ignore: node taints are ignored. All nodes are included.

                                If this value is nil, the behavior is equivalent to the Ignore policy.
                              type: string
                            topologyKey:
                              description: |-
                                TopologyKey is the key of node labels. Nodes that have a label with this key
                                and identical values are considered to be in the same topology.
                                We consider each <key, value> as a "bucket", and try to put balanced number
                                of pods into each bucket.
                                We define a domain as a particular instance of a topology.
                                Also, we define an eligible domain as a domain whose nodes meet the requirements of
                                nodeAffinityPolicy and nodeTaintsPolicy.
                                e.g. If TopologyKey is "kubernetes.io/hostname", each Node is a domain of that topology.
                                And, if TopologyKey is "topology.kubernetes.io/zone", each zone is a domain of that topology.
                                It's a required field.
                              type: string
                            whenUnsatisfiable:
                              description: |-
                                WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy
                                the spread constraint.
                                - DoNotSchedule (default) tells the scheduler not to schedule it.
                                - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                                  but giving higher precedence to topologies that would help reduce the
                                  skew.
                                A constraint is considered "Unsatisfiable" for an incoming pod
                                if and only if every possible node assignment for that pod would violate
                                "MaxSkew" on some topology.
                                For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                                labelSelector spread as 3/1/1:
                                | zone1 | zone2 | zone3 |
                                | P P P |   P   |   P   |
                                If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled
                                to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies
                                MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler
                                won't make it *more* imbalanced.
                                It's a required field.
                              type: string
                          required:
                          - maxSkew
                          - topologyKey
                          - whenUnsatisfiable
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  type:
                    default: Static
                    description: DividingType says what replicas are split by.
                    enum:
                    - Static
                    - Dynamic
                    type: string
                type: object
              failover:
                description: Failover moves divided replicas off a cluster that stays
                  unreachable. Without it they stay.
                properties:
                  after:
                    description: After is how long the cluster must have been unreachable,
                      such as 5m.
                    minLength: 2
                    pattern: ^([0-9]{1,6}(\.[0-9]{1,9})?h)?([0-9]{1,6}(\.[0-9]{1,9})?m)?([0-9]{1,9}(\.[0-9]{1,9})?m?s)?$
                    type: string
                required:
                - after
                type: object
              feeds:
                description: Feeds pick the templates to distribute. An empty list
                  removes everything.
                items:
                  description: Feed picks templates. What it leaves out matches anything.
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
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              ignoreFields:
                description: IgnoreFields are JSON pointers to fields that Atoll sets
                  when it creates an object and then leaves alone.
                items:
                  pattern: ^/
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              preemptible:
                description: Preemptible set to false keeps other Subscriptions from
                  taking this one's room.
                type: boolean
              preemptionPolicy:
                default: PreemptLowerPriority
                description: PreemptionPolicy says whether this Subscription may take
                  room from those of lower priority.
                enum:
                - PreemptLowerPriority
                - Never
                - PreemptNever
                type: string
              preserveOnDeletion:
                description: PreserveOnDeletion keeps every object in the members
                  when it would otherwise be deleted.
                type: boolean
              priority:
                description: Priority ranks Subscriptions that are divided dynamically.
                format: int32
                type: integer
              priorityClassName:
                description: PriorityClassName names the PriorityClass template whose
                  value counts when priority is not set.
                type: string
              rollout:
                description: Rollout sends changes through stages. Without it, all
                  clusters that are due move at once.
                properties:
                  maxUnreachable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxUnreachable is how many of a stage's clusters it may pass without: a number, or a percentage
                      that is rounded down. The default is 0.
                    pattern: ^([1-9]?[0-9]|100)%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be from 0 to 1000000, or a percentage
                      rule: type(self) == string || (self >= 0 && self <= 1000000)
                  onFailure:
                    default: Pause
                    description: OnFailure says what happens when a stage fails.
                    enum:
                    - Pause
                    - Rollback
                    type: string
                  progressDeadline:
                    description: ProgressDeadline is how long a cluster may stay unhealthy
                      or unreachable before the rollout fails. The default is 10m.
                    minLength: 2
                    pattern: ^([0-9]{1,6}(\.[0-9]{1,9})?h)?([0-9]{1,6}(\.[0-9]{1,9})?m)?([0-9]{1,9}(\.[0-9]{1,9})?m?s)?$
                    type: string
                    x-kubernetes-validations:
                    - message: must be more than 0; give a time such as 10m
                      rule: duration(self) > duration('0s')
                  stages:
                    description: Stages run in order. A cluster belongs to the first
                      that selects it, and the rest form a last stage.
                    items:
                      description: Stage is a set of clusters that get a Revision
                        together.
                      properties:
                        approval:
                          default: Automatic
                          description: Approval set to Manual makes the stage wait
                            for 'atoll promote' before it starts.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        clusterAffinity:
                          description: ClusterAffinity selects the stage's clusters
                            by label; {} selects all that are left.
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
                        maxConcurrent:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            MaxConcurrent is how many clusters may be on their way to health at once: a number, or a percentage
                            that is rounded up. The default is all.
                          pattern: ^([1-9][0-9]?|100)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be from 1 to 1000000, or a percentage
                            rule: type(self) == string || (self >= 1 && self <= 1000000)
                        name:
                          description: Name is unique among the stages.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                        soak:
                          description: Soak is how long all of the stage must stay
                            healthy before the next starts.
                          minLength: 2
                          pattern: ^([0-9]{1,6}(\.[0-9]{1,9})?h)?([0-9]{1,6}(\.[0-9]{1,9})?m)?([0-9]{1,9}(\.[0-9]{1,9})?m?s)?$
                          type: string
                      required:
                      - clusterAffinity
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: give each stage its own name
                      rule: self.all(a, self.exists_one(b, b.name == a.name))
                type: object
              schedulerName:
                default: default
                description: SchedulerName must be "default".
                type: string
              schedulingBySubGroup:
                description: SchedulingBySubGroup treats each subscriber's clusters
                  as a group from which some are chosen.
                type: boolean
              schedulingStrategy:
                default: Replication
                description: SchedulingStrategy says whether each cluster gets all
                  replicas or a share of them.
                enum:
                - Replication
                - Dividing
                type: string
              subscribers:
                description: Subscribers select clusters. One match is enough.
                items:
                  description: Subscriber selects clusters.
                  properties:
                    clusterAffinity:
                      description: ClusterAffinity selects clusters by label; {} selects
                        all.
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
                    subGroupStrategy:
                      description: SubGroupStrategy applies with schedulingBySubGroup.
                      properties:
                        minClusters:
                          description: MinClusters is how many of its clusters the
                            subscriber keeps, or all if it has fewer.
                          format: int32
                          minimum: 0
                          type: integer
                      type: object
                    weight:
                      description: Weight is the clusters' weight in static dividing.
                      format: int32
                      minimum: 0
                      type: integer
                  required:
                  - clusterAffinity
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              suspend:
                description: Suspend stops all delivery, removal and drift repair.
                type: boolean
            required:
            - feeds
            - subscribers
            type: object
          status:
            description: SubscriptionStatus has a bounded size, whatever the size
              of the fleet.
            properties:
              awaitingRemoval:
                description: AwaitingRemoval is a large removal that waits for 'atoll
                  promote'.
                properties:
                  clusters:
                    description: Clusters names the first 100 of them.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  count:
                    description: Count is the number of clusters that would lose the
                      Subscription.
                    format: int32
                    type: integer
                  token:
                    description: Token identifies exactly this removal. An approval
                      is good for no other.
                    type: string
                required:
                - clusters
                - count
                - token
                type: object
              bindingClusters:
                description: BindingClusters lists the first 100 selected clusters
                  as NAMESPACE/NAME.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              clusters:
                description: Clusters describes up to 100 clusters, by name. Those
                  that need attention are chosen first.
                items:
                  description: ClusterStatus describes a Subscription in one cluster.
                  properties:
                    below:
                      description: Below counts the clusters below a child hub.
                      properties:
                        clusters:
                          description: Clusters counts the selected clusters.
                          format: int32
                          type: integer
                        failed:
                          description: Failed counts those where rendering or delivery
                            failed, or an object reports failure.
                          format: int32
                          type: integer
                        hubs:
                          description: Hubs counts the hubs on the way. They are not
                            among the clusters.
                          format: int32
                          type: integer
                        pending:
                          description: Pending counts those with a change to an override
                            that is yet to be released.
                          format: int32
                          type: integer
                        ready:
                          description: Ready counts those that are known to be current
                            and healthy.
                          format: int32
                          type: integer
                      required:
                      - clusters
                      - ready
                      type: object
                      x-kubernetes-map-type: atomic
                    held:
                      description: Held is set while a rollback holds the cluster.
                      type: boolean
                    message:
                      description: Message says what is wrong or awaited, or what
                        was kept.
                      type: string
                    name:
                      description: Name of the cluster.
                      type: string
                    pending:
                      description: Pending names the first overrides whose creation,
                        change or deletion is yet to be released.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    readyReplicas:
                      description: ReadyReplicas sums the delivered workloads' ready
                        replicas.
                      format: int32
                      type: integer
                    replicas:
                      description: Replicas sums what the delivered workloads ask
                        for.
                      format: int32
                      type: integer
                    revision:
                      description: Revision is the one in the cluster's Description.
                      format: int64
                      type: integer
                    share:
                      description: Share sums the cluster's shares of the divided
                        workloads.
                      format: int32
                      type: integer
                    stage:
                      description: Stage is the cluster's in spec.rollout.
                      type: string
                    state:
                      description: ClusterState sums up a Subscription in one cluster.
                        Later releases may add states.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              completedReleases:
                description: CompletedReleases counts the selected clusters that are
                  current and healthy.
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
              desiredReleases:
                description: DesiredReleases counts the selected clusters.
                format: int32
                type: integer
              failedClusters:
                description: FailedClusters counts the clusters where rendering or
                  delivery failed, or an object reports failure.
                format: int32
                type: integer
              fleet:
                description: Fleet is set when a selected cluster is a hub. It counts
                  the clusters below each hub in that hub's place.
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
              heldClusters:
                description: HeldClusters counts the clusters that a rollback holds
                  until 'atoll resume'.
                format: int32
                type: integer
              nominatedClusters:
                description: NominatedClusters lists the first 100 clusters where
                  room is being freed. No victim gives way before it is here.
                items:
                  description: NominatedCluster sums up a Nomination.
                  properties:
                    id:
                      description: ID of the nomination in the Placement.
                      type: string
                    name:
                      description: Name of the cluster.
                      type: string
                    replicas:
                      description: Replicas is how many the room is for.
                      format: int32
                      type: integer
                    victims:
                      description: Victims names the Subscriptions that give way,
                        as NAMESPACE/NAME.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    workload:
                      description: Workload is what the room is for.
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
                  required:
                  - id
                  - name
                  - replicas
                  - workload
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              notChosen:
                description: NotChosen describes the first 100 clusters that a subscriber
                  selects and that do not get the Subscription.
                items:
                  description: PassedCluster is a cluster that a subscriber selects
                    and that does not get the Subscription.
                  properties:
                    message:
                      description: Message says why it was left out.
                      type: string
                    name:
                      description: Name of the cluster.
                      type: string
                  required:
                  - message
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              observedInputs:
                description: |-
                  ObservedInputs is a digest of the versions of everything that this status was worked out from.
                  Clients compare it to learn whether the hub has seen a change to a template, override or cluster.
                type: string
              omittedClusters:
                description: OmittedClusters counts the clusters that did not fit
                  into the list.
                format: int32
                type: integer
              pendingClusters:
                description: PendingClusters counts the clusters with a change to
                  an override that is yet to be released.
                format: int32
                type: integer
              priority:
                description: Priority is the one in effect, for a Subscription that
                  is divided dynamically.
                format: int32
                type: integer
              revision:
                description: Revision is the number of the newest Revision.
                format: int64
                type: integer
              rollout:
                description: Rollout is set while spec.rollout is.
                properties:
                  abandonedRevisions:
                    description: AbandonedRevisions are the last ten that were replaced
                      before they completed.
                    items:
                      format: int64
                      type: integer
                    type: array
                    x-kubernetes-list-type: atomic
                  completedRevision:
                    description: CompletedRevision is the last that passed every stage.
                      Clusters that join get it.
                    format: int64
                    type: integer
                  id:
                    description: ID names this rollout. An approval or an abort is
                      good for no other.
                    type: string
                  message:
                    description: Message says why the rollout stopped.
                    type: string
                  observed:
                    description: Observed is what the rollout has taken account of.
                    properties:
                      clusterSyncs:
                        description: ClusterSyncs is a digest of the sync requests
                          for single clusters.
                        type: string
                      generation:
                        description: Generation is the Subscription's.
                        format: int64
                        type: integer
                      resume:
                        description: Resume is the last request to resume.
                        type: string
                      sync:
                        description: Sync is the last sync request for all clusters.
                        type: string
                    required:
                    - generation
                    type: object
                    x-kubernetes-map-type: atomic
                  phase:
                    description: RolloutPhase sums up a rollout. Later releases may
                      add phases.
                    type: string
                  revision:
                    description: Revision is the one that is rolled out.
                    format: int64
                    type: integer
                  series:
                    description: Series is the ID of the first rollout after the last
                      completed one. A rollback undoes the whole series.
                    type: string
                  stages:
                    description: Stages has the progress of each stage, in order.
                    items:
                      description: StageStatus is one stage's progress.
                      properties:
                        clusters:
                          description: Clusters counts those of the stage that the
                            rollout changes.
                          format: int32
                          type: integer
                        healthy:
                          description: Healthy counts those that are healthy on it.
                          format: int32
                          type: integer
                        healthySince:
                          description: HealthySince is when its soak began.
                          format: date-time
                          type: string
                        message:
                          description: Message says what the stage waits for, or why
                            it failed or was skipped.
                          type: string
                        name:
                          description: Name of the stage.
                          type: string
                        since:
                          description: Since is when the stage started, or was last
                            given a new deadline.
                          format: date-time
                          type: string
                        state:
                          description: StageState sums up a stage. Later releases
                            may add states.
                          type: string
                        unreachable:
                          description: Unreachable counts those that cannot be reached.
                          format: int32
                          type: integer
                        updated:
                          description: Updated counts those that were given the Revision.
                          format: int32
                          type: integer
                      required:
                      - name
                      - state
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - id
                - observed
                - phase
                - revision
                - series
                type: object
              unplacedReplicas:
                description: UnplacedReplicas counts the replicas of divided workloads
                  that no cluster has.
                format: int32
                type: integer
              unreachableClusters:
                description: UnreachableClusters counts the selected clusters that
                  are unreachable, whether or not they have failed over.
                format: int32
                type: integer
              workloads:
                description: Workloads describes the first 100 divided workloads.
                items:
                  description: WorkloadStatus counts the replicas of one divided workload
                    over all clusters.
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
                    replicas:
                      description: Replicas is how many the template asks for.
                      format: int32
                      type: integer
                    shortfall:
                      description: Shortfall says what they need, and why they do
                        not get it.
                      type: string
                    unplaced:
                      description: Unplaced counts the replicas that no cluster has.
                      format: int32
                      type: integer
                  required:
                  - kind
                  - name
                  - replicas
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
