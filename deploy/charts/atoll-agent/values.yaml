# The cluster's name in the hub. Required.
name: ""
# What 'atoll token create' printed. Required: pass it with --set-file.
bootstrapKubeconfig: ""
# Let callers reach this cluster through the hub.
tunnel: false
# The ClusterRole that bounds what the agent may deliver.
clusterRole: cluster-admin
# No image is published. Build one with 'go run ./deploy/image', and push it to a registry of yours.
image: localhost/atoll:dev
# A Secret in atoll-system with the registry's credentials.
imagePullSecret: ""
memoryLimit: 1Gi
# More flags for 'atoll agent', each as --FLAG or --FLAG=VALUE.
extraArgs: []
# The objects always go into atoll-system. Set this to false if that namespace exists already.
createNamespace: true
