---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: helmcharts.apps.clusternet.io
spec:
  group: apps.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: HelmChart
    listKind: HelmChartList
    plural: helmcharts
    shortNames:
    - chart
    - charts
    singular: helmchart
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.chart
      name: Chart
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.version
      name: Pinned
      type: string
    - jsonPath: .spec.repo
      name: Repo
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HelmChart names a chart. A Subscription that feeds it makes it
          a Helm release of the same name in each cluster.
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
            description: HelmChartSpec says where a chart comes from and how Helm
              installs it.
            properties:
              atomic:
                description: Atomic uninstalls a release whose installation failed.
                type: boolean
              caBundle:
                description: CABundle holds, as PEM, authorities to trust for the
                  repository beside the system's.
                maxLength: 65536
                type: string
              chart:
                description: Chart is the chart's name in the repository.
                minLength: 1
                type: string
              chartPullSecret:
                description: ChartPullSecret names the Secret with the repository's
                  credentials.
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: Namespace may be left out, and is otherwise the HelmChart's
                      own.
                    type: string
                type: object
              createNamespace:
                default: true
                description: CreateNamespace creates the target namespace when it
                  is missing.
                type: boolean
              disableHooks:
                description: DisableHooks skips the chart's hooks.
                type: boolean
              force:
                description: Force replaces objects instead of patching them.
                type: boolean
              plainHTTP:
                description: PlainHTTP reaches an OCI registry without TLS.
                type: boolean
              replace:
                description: Replace reuses the name of an uninstalled release that
                  is still in Helm's history.
                type: boolean
              replaceCRDs:
                description: ReplaceCRDs updates the CRDs of that folder, which Helm
                  otherwise only creates.
                type: boolean
              repo:
                description: |-
                  Repository is the URL of an HTTP repository or an OCI registry. For a chart that was given to
                  'atoll apply' as a folder or an archive, it is local:// and the archive's SHA-256.
                pattern: ^((https?|oci)://\S+|local://([0-9a-f]{64})?)$
                type: string
              skipCRDs:
                description: SkipCRDs leaves out the chart's crds folder.
                type: boolean
              targetNamespace:
                description: TargetNamespace is the release's namespace in each member.
                type: string
              timeoutSeconds:
                default: 300
                description: TimeoutSeconds bounds each Helm operation.
                format: int32
                type: integer
              upgradeAtomic:
                description: UpgradeAtomic rolls a failed upgrade back.
                type: boolean
              version:
                description: Version is an exact version or a range.
                type: string
              wait:
                description: Wait makes an operation last until the release's objects
                  are ready.
                type: boolean
              waitForJob:
                description: WaitForJob extends the wait to the completion of Jobs.
                type: boolean
            required:
            - chart
            - repo
            - targetNamespace
            type: object
          status:
            description: HelmChartStatus says whether the chart can be used.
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
              pins:
                description: Pins has an entry for the spec, and for each other source
                  that overrides make of it.
                items:
                  description: ChartPin is what a source was resolved to, or why it
                    could not be.
                  properties:
                    chart:
                      description: Chart is the chart's name there.
                      type: string
                    digest:
                      description: Digest is the SHA-256 of the archive that the hub
                        keeps, as "sha256:HEX".
                      type: string
                    error:
                      description: Error says why the last fetch failed. A pin that
                        has a digest goes on being used.
                      type: string
                    repo:
                      description: Repository is the URL of the repository or registry.
                      type: string
                    resolved:
                      description: Resolved is the exact version.
                      type: string
                    scope:
                      description: Scope is empty for a source that the spec or Globalizations
                        give.
                      type: string
                    version:
                      description: Version is the exact version or the range that
                        was asked for.
                      type: string
                  required:
                  - chart
                  - repo
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              syncs:
                additionalProperties:
                  type: string
                description: Syncs holds, by NAMESPACE/NAME of a Subscription, a digest
                  of the sync requests for which ranges have been resolved.
                type: object
              version:
                description: Version is what spec.version is pinned to.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
