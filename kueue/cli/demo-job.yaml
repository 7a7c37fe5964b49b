# The job that `kueue-check demo` asks `fits` about: two pods of four H100s, which must share a rack.
apiVersion: batch/v1
kind: Job
metadata:
  name: deadline
  namespace: nlp
  labels:
    kueue.x-k8s.io/queue-name: gpu
    kueue.x-k8s.io/priority-class: high
spec:
  parallelism: 2
  completions: 2
  suspend: true
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: rack
    spec:
      restartPolicy: Never
      nodeSelector:
        accelerator: h100
      containers:
        - name: main
          image: registry.example.com/train:1
          resources:
            limits:
              nvidia.com/gpu: 4
