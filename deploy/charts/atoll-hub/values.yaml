# The https URL at which the gateway is reached from outside the cluster.
gatewayURL: ""
# No image is published. Build one with 'go run ./deploy/image', and push it to a registry of yours.
image: localhost/atoll:dev
# A Secret in atoll-system with the registry's credentials.
imagePullSecret: ""
memoryLimit: 2Gi
# More flags for 'atoll hub', each as --FLAG or --FLAG=VALUE.
extraArgs: []
# The objects always go into atoll-system. Set this to false if that namespace exists already.
createNamespace: true
