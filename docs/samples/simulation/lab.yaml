# Two small nodes, tainted to keep other pods off them, and the classes that the other samples use.
apiVersion: v1
kind: Node
metadata: {name: lab-1, labels: {pool: lab}}
spec: {taints: [{key: lab, effect: NoSchedule}]}
status: {allocatable: {cpu: "2", memory: 1Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: lab-2, labels: {pool: lab}}
spec: {taints: [{key: lab, effect: NoSchedule}]}
status: {allocatable: {cpu: "2", memory: 1Gi}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: lab-low}
value: 100
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: lab-high}
value: 1000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: lab-top}
value: 10000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: lab-patient}
value: 1000
preemptionPolicy: Never
