# A ten-year CA for Kueue's certificates, so that the Agent's copy of it outlasts their renewals.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: kueue-ca-root
  namespace: kueue-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: kueue-ca
  namespace: kueue-system
spec:
  isCA: true
  commonName: kueue-ca
  duration: 87600h
  renewBefore: 720h
  secretName: kueue-ca
  issuerRef: {kind: Issuer, name: kueue-ca-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: kueue-ca
  namespace: kueue-system
spec:
  ca:
    secretName: kueue-ca
