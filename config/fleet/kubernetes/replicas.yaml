# The replicas. Change the image, the model and the resources. docs/fleet.md makes the secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coild
spec:
  replicas: 2
  selector:
    matchLabels: {app: coild}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: coild}
    spec:
      automountServiceAccountToken: false
      # A service's variables would begin with COILD_, like the daemon's settings.
      enableServiceLinks: false
      # The pause before the stop, then drain_timeout_ms, then two seconds for the last replies.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: coild}
      containers:
        - name: coild
          image: registry.example/coild:0.1.0
          env:
            - {name: COILD_MODEL, value: HuggingFaceTB/SmolLM2-1.7B-Instruct}
            - {name: COILD_WEIGHTS, value: q8}
            # The default follows the node's memory, not the container's limit.
            - {name: COILD_KV_MEMORY, value: 2G}
            - {name: COILD_HTTP, value: "0.0.0.0:8080"}
            - {name: COILD_LISTEN_EARLY, value: "true"}
            - {name: COILD_DRAIN_TIMEOUT_MS, value: "30000"}
            - {name: COILD_LOG_FORMAT, value: json}
            - name: COILD_API_KEYS
              valueFrom:
                secretKeyRef: {name: coild, key: api-key}
          ports:
            - {name: http, containerPort: 8080}
          # /health gives 503 until the model is loaded. The download may take 30 minutes.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 900
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # /health never waits for the device. If that hangs, the daemon exits by itself.
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Routers learn that the pod is leaving before it begins to refuse requests.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          # The daemon takes as many threads as the CPU limit allows.
          resources:
            limits: {cpu: "4", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/coild}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coild
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: coild}
