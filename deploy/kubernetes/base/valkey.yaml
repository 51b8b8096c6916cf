# It keeps nothing on disk: replicas go on without it, and publish again what they use.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: subtarget-valkey
spec:
  replicas: 1
  # Two at once would each hold a part of the entries.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: subtarget-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: subtarget-valkey}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:9-alpine
          command:
            - sh
            - -ec
            - |
              password=$(cat /secrets/valkey-password)
              exec valkey-server --requirepass "${password:?}" --save "" --maxmemory 1gb --maxmemory-policy allkeys-lru
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
          resources:
            requests: {cpu: 250m, memory: 1536Mi}
            limits: {cpu: "2", memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: subtarget-valkey}
---
apiVersion: v1
kind: Service
metadata:
  name: subtarget-valkey
spec:
  selector: {app.kubernetes.io/name: subtarget-valkey}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
# Whoever can write to Valkey can change the replicas' answers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: subtarget-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: subtarget-valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: subtarget}
      ports:
        - port: valkey
