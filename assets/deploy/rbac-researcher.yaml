# For people who use the commands on their own jobs. Apply this file once, then bind both roles to each team:
#   kubectl create clusterrolebinding vision-kueue-queues --clusterrole kueue-check-queue-viewer --group vision
#   kubectl -n vision create rolebinding kueue-jobs --clusterrole kueue-check-job-viewer --group vision
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check-queue-viewer
# These rules show the queues and the nodes, and nobody's jobs or pods.
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, resourceflavors, topologies, admissionchecks, workloadpriorityclasses]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [get, list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  # Kueue's leader Lease tells the commands when Kueue is down.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [c1f6bfd2.kueue.x-k8s.io]
    verbs: [list]
  - apiGroups: [kueue.openshift.io]
    resources: [kueues]
    resourceNames: [cluster]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check-job-viewer
# Bind this one with a RoleBinding. Workloads, jobs and pods include their environment variables.
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, localqueues]
    verbs: [get, list, watch]
  - apiGroups: [visibility.kueue.x-k8s.io]
    resources: [localqueues/pendingworkloads]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods, events, limitranges]
    verbs: [get, list]
  # With these, `why` can explain a job that has no Workload.
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get]}
  - {apiGroups: [ray.io], resources: [rayjobs, rayclusters, rayservices], verbs: [get]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, mpijobs], verbs: [get]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get]}
  - {apiGroups: [workload.codeflare.dev], resources: [appwrappers], verbs: [get]}
