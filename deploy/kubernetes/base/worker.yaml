apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: doorstep-worker
spec:
  # No replica count: scaling.yaml sets it.
  serviceName: doorstep-worker
  podManagementPolicy: Parallel
  # State can be rebuilt from Kafka, and a volume left behind would keep addresses.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels: {app.kubernetes.io/name: doorstep-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: doorstep-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      # Variables for services named doorstep-* would look like settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: doorstep
          args: [worker]
          envFrom:
            - configMapRef: {name: doorstep}
            - secretRef: {name: doorstep-kafka, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: bundles, mountPath: /bundles, readOnly: true}
            - {name: state, mountPath: /var/lib/doorstep}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: bundles
          persistentVolumeClaim: {claimName: doorstep-bundles, readOnly: true}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: doorstep-worker
  labels: {app.kubernetes.io/name: doorstep-worker}
spec:
  clusterIP: None
  # A worker that is waiting for Triton is not ready, and its metrics say why.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: doorstep-worker}
  ports:
    - {name: metrics, port: 9464}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: doorstep-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: doorstep-worker}
