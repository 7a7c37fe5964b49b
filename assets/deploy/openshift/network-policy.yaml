# From release 1.2 the operator's policies open the metrics port only to OpenShift's monitoring. Policies add up, so
# this one admits the Agent too. Leave it out on 1.0 and 1.1, where the port is open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kueue-check
  namespace: openshift-kueue-operator
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: kueue
      control-plane: controller-manager
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: datadog
      ports:
        - {protocol: TCP, port: 8443}
