{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: placements.apps.clusternet.io
spec:
  group: apps.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: Placement
    listKind: PlacementList
    plural: placements
    singular: placement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Placement is the scheduler's decision for the Dynamic Subscription of the same name. The hub writes it.
          Being one object, it moves replicas between clusters in one write.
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
            description: PlacementSpec holds the shares, and all that a preemption
              needs to outlive the hub.
            properties:
              clusters:
                description: Clusters are the chosen ones, by name. Each gets every
                  feed, even if its shares have fallen to 0.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              demand:
                description: Demand is a digest of what was asked for. No cluster
                  moves until it is that of the Subscription as it is now.
                type: string
              lastPreemption:
                description: LastPreemption is the latest that took victims.
                properties:
                  failures:
                    description: Failures counts the preemptions in a row whose room
                      went to somebody else.
                    format: int32
                    type: integer
                  notBefore:
                    description: NotBefore is set if this one failed, and says when
                      the Subscription may preempt again.
                    format: date-time
                    type: string
                  time:
                    description: Time is when they were chosen.
                    format: date-time
                    type: string
                  victims:
                    description: Victims are the Subscriptions that were to give way.
                    items:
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
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - time
                - victims
                type: object
              losses:
                description: 'Losses are the replicas given up to others: all that
                  still matter, and the latest in any case.'
                items:
                  description: Loss is a victim's side of a Nomination.
                  properties:
                    cluster:
                      description: Cluster is where the replicas ran.
                      type: string
                    nomination:
                      description: Nomination is the ID of the one that this loss
                        meets, so that none is met twice.
                      type: string
                    outstanding:
                      description: Outstanding counts those of the replicas that have
                        not been placed again.
                      format: int32
                      type: integer
                    pods:
                      description: Pods go first, and are listed until the nomination
                        has ended.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    replicas:
                      description: Replicas is how many it lost.
                      format: int32
                      type: integer
                    time:
                      description: Time is when it lost them.
                      format: date-time
                      type: string
                    to:
                      description: To is the Subscription that took the room.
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
                    workload:
                      description: Workload is the one that lost replicas.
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
                  - cluster
                  - nomination
                  - replicas
                  - time
                  - to
                  - workload
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nominations:
                description: Nominations are the preemptions under way.
                items:
                  description: Nomination is room in one cluster that is being freed
                    for one workload.
                  properties:
                    cluster:
                      description: Cluster is where the room is freed.
                      type: string
                    id:
                      description: ID names the nomination in its victims' losses.
                      type: string
                    replicas:
                      description: Replicas is how many the room is for.
                      format: int32
                      type: integer
                    since:
                      description: Since is when the nomination was made.
                      format: date-time
                      type: string
                    victims:
                      description: Victims is empty when the room is that of pods
                        which are leaving anyway.
                      items:
                        description: Victim is what one workload gives up in one cluster.
                        properties:
                          demand:
                            description: Demand is the victim's at the time. If that
                              changes before its share is lowered, the choice is made
                              again.
                            type: string
                          pods:
                            description: Pods names those replicas that exist as pods.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          replicas:
                            description: Replicas is how many it loses.
                            format: int32
                            type: integer
                          subscription:
                            description: Subscription is the one that gives way.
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
                          workload:
                            description: Workload is the one that loses replicas.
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
                                description: Namespace is empty for a cluster-scoped
                                  object.
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                        required:
                        - demand
                        - replicas
                        - subscription
                        - workload
                        type: object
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
                  - cluster
                  - id
                  - replicas
                  - since
                  - workload
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              notChosen:
                description: NotChosen describes the first 100 eligible clusters that
                  were left out.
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
              priority:
                description: Priority is the Subscription's.
                format: int32
                type: integer
              rules:
                description: Rules is a digest of the rules of dividing and the last
                  request to rebalance. When it changes, running replicas may move.
                type: string
              subscriptionUID:
                description: SubscriptionUID tells the Subscription from an earlier
                  one of the same name.
                type: string
              workloads:
                description: Workloads are the divided ones, each with its shares.
                items:
                  description: PlacedWorkload is one divided workload. Its shares
                    and its unplaced replicas add up to Replicas.
                  properties:
                    avoided:
                      description: Avoided lists the clusters where replicas stayed
                        unschedulable.
                      items:
                        description: AvoidedCluster gets no more replicas of a workload
                          for a while, whatever room it seems to have.
                        properties:
                          cluster:
                            description: Cluster is the cluster's name.
                            type: string
                          message:
                            description: Message says why the cluster is avoided.
                            type: string
                          times:
                            description: Times counts how often this happened in a
                              row. Each time the pause is longer.
                            format: int32
                            type: integer
                          until:
                            description: Until is when the pause ends.
                            format: date-time
                            type: string
                        required:
                        - cluster
                        - message
                        - times
                        - until
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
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
                    shares:
                      description: Shares lists the clusters that have replicas, by
                        name.
                      items:
                        description: ClusterShare is a cluster's part of a workload.
                        properties:
                          cluster:
                            description: Cluster is the cluster's name.
                            type: string
                          replicas:
                            description: Replicas is how many it runs.
                            format: int32
                            type: integer
                        required:
                        - cluster
                        - replicas
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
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
            required:
            - demand
            - priority
            - rules
            - subscriptionUID
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
