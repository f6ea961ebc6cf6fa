{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: clusterregistrationrequests.clusters.clusternet.io
spec:
  group: clusters.clusternet.io
  names:
    categories:
    - clusternet
    - atoll
    kind: ClusterRegistrationRequest
    listKind: ClusterRegistrationRequestList
    plural: clusterregistrationrequests
    shortNames:
    - clsrr
    singular: clusterregistrationrequest
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.result
      name: Result
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.errorMessage
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ClusterRegistrationRequest is how an agent asks to join. The
          hub answers it, and deletes it a minute later.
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
            description: 'ClusterRegistrationRequestSpec says who asks. It has no
              labels and no namespace: those come from the token.'
            properties:
              clusterId:
                description: ClusterID is the UID of the member's kube-system namespace.
                pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                type: string
              clusterName:
                description: ClusterName is the name that the cluster wants.
                maxLength: 63
                type: string
              proof:
                description: Proof is an HMAC of the other fields, which only a holder
                  of the token can make.
                format: byte
                maxLength: 64
                type: string
              publicKey:
                description: PublicKey is the agent's X25519 key, to which the credential
                  is sealed.
                format: byte
                maxLength: 64
                type: string
              simulated:
                description: Simulated says that no container runs in the cluster.
                type: boolean
              syncMode:
                description: SyncMode is Dual if the agent offers a tunnel, and else
                  Pull.
                enum:
                - Push
                - Pull
                - Dual
                type: string
              token:
                description: Token is the ID of the bootstrap token, which is no secret.
                pattern: ^[a-z0-9]{1,32}$
                type: string
            required:
            - clusterId
            - clusterName
            - proof
            - publicKey
            - syncMode
            - token
            type: object
          status:
            description: ClusterRegistrationRequestStatus is the hub's answer.
            properties:
              credential:
                description: Credential is the agent's first token, which only the
                  holder of the private key can read.
                format: byte
                type: string
              dedicatedNamespace:
                description: DedicatedNamespace is the cluster's namespace on the
                  hub.
                type: string
              errorMessage:
                description: ErrorMessage says why the request was denied, and what
                  to do.
                type: string
              result:
                description: Result is empty until the hub has answered.
                enum:
                - Approved
                - Denied
                type: string
              time:
                description: Time is when the hub answered.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
