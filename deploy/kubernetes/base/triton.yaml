apiVersion: apps/v1
kind: Deployment
metadata:
  name: doorstep-triton
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: doorstep-triton}
  template:
    metadata:
      labels: {app.kubernetes.io/name: doorstep-triton}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8002"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:25.09-py3
          args:
            - tritonserver
            - --model-repository=/bundles/models
            - --disable-auto-complete-config
            # Picks up a new bundle's models without opening the API that uploads them.
            - --model-control-mode=poll
            # One bad new model must not take the serving ones out.
            - --strict-readiness=false
            - --exit-on-error=false
            # Makes workers look the name up again, and so find new replicas.
            - --grpc-max-connection-age=300000
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Only the models: Triton has no need of the addresses beside them.
            - {name: bundles, mountPath: /bundles/models, subPath: models, readOnly: true}
      volumes:
        - name: bundles
          persistentVolumeClaim: {claimName: doorstep-bundles, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: doorstep-triton
spec:
  # Headless, because gRPC keeps its connections: workers balance the calls themselves.
  clusterIP: None
  selector: {app.kubernetes.io/name: doorstep-triton}
  ports:
    - {name: grpc, port: 8001}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: doorstep-triton
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: doorstep-triton}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: doorstep-worker}
      ports: [{port: grpc}]
    - ports: [{port: metrics}]
