# The router, which finds the replicas by watching the pods of its namespace. Change the image.
apiVersion: v1
kind: Service
metadata:
  name: coild-router
spec:
  selector: {app: coild-router}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coild-router
spec:
  # Each router knows only the prefixes that it has routed, so a second one would lower the hit rate.
  replicas: 1
  selector:
    matchLabels: {app: coild-router}
  template:
    metadata:
      labels: {app: coild-router}
    spec:
      serviceAccountName: coild-router
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: router
          image: registry.example/coild-router:0.1.0
          args:
            - --host=0.0.0.0
            - --port=8000
            - --service-discovery
            - --service-discovery-namespace=$(NAMESPACE)
            - --selector=app=coild
            - --service-discovery-port=8080
            - --shutdown-grace-period-secs=30
            - --log-json
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: COILD_API_KEY
              valueFrom:
                secretKeyRef: {name: coild, key: api-key}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /liveness, port: http}
            periodSeconds: 2
            failureThreshold: 30
          # The router is ready while it has a healthy replica.
          readinessProbe:
            httpGet: {path: /readiness, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /liveness, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: coild-router
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: coild-router
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: coild-router
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coild-router}
subjects:
  - {kind: ServiceAccount, name: coild-router}
