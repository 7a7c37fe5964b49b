# Apply rbac.yaml first. Set the image and the URL; add --apply once the logged plans look right.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: kueue-rebalance
  namespace: kueue-rebalance
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 120
  jobTemplate:
    spec:
      backoffLimit: 0  # The next run is the retry.
      activeDeadlineSeconds: 540  # This leaves room for the five minutes of --wait.
      template:
        spec:
          serviceAccountName: kueue-rebalance
          restartPolicy: Never
          containers:
            - name: rebalance
              image: registry.example.com/kueue-check:latest  # Build it from the Dockerfile here.
              args:
                - rebalance
                - --prometheus-url=http://prometheus.monitoring.svc:9090  # Remove this line to read metrics-server.
                - --cpu-threshold=80
                - --cpu-target=70
                - --memory-threshold=80
                - --memory-target=70
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 1Gi}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
