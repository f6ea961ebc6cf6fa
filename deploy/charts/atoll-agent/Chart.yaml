apiVersion: v2
name: atoll-agent
description: The agent that joins a cluster to an Atoll hub
type: application
version: 0.1.0
