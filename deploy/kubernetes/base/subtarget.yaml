apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: subtarget
spec:
  replicas: 3
  serviceName: subtarget-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: subtarget}
  template:
    metadata:
      labels: {app.kubernetes.io/name: subtarget}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      # Otherwise every Service whose name begins with "subtarget" sets SUBTARGET_* variables.
      enableServiceLinks: false
      # The drain delay, 20 seconds for calls to finish, and the flush.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: subtarget}
      containers:
        - name: subtarget
          image: subtarget
          envFrom:
            - configMapRef: {name: subtarget}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          # Health is NOT_SERVING while the store opens.
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 50051}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # A quarter above --max-memory, for the kernel's socket buffers and file cache.
          resources:
            requests: {cpu: "1", memory: 1280Mi}
            limits: {cpu: "4", memory: 1280Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          projected:
            sources:
              - secret: {name: subtarget-tokens}
              - secret: {name: subtarget-valkey}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # --max-disk, and --max-file and --max-memory for the spools.
        resources:
          requests: {storage: 13Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: subtarget
spec:
  selector: {app.kubernetes.io/name: subtarget}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# Names each replica, as subtarget-0.subtarget-replicas, for statistics and purges.
apiVersion: v1
kind: Service
metadata:
  name: subtarget-replicas
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: subtarget}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: subtarget
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: subtarget}
