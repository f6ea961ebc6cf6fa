apiVersion: v2
name: atoll-hub
description: The hub of Atoll, which distributes applications to fleets of Kubernetes clusters
type: application
version: 0.1.0
