# The endpoint picker cannot send a key with its requests for /metrics, so the replicas behind a
# gateway have no keys. This lets only the picker and the gateway's pods, in the same namespace,
# reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: coild
spec:
  podSelector:
    matchLabels: {app: coild}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {inferencepool: coild-epp}
        - podSelector:
            matchLabels: {gateway.networking.k8s.io/gateway-name: inference-gateway}
      ports:
        - port: http
