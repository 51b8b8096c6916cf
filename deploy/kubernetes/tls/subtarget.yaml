# The kubelet's gRPC probe does not speak TLS, so these probes run the binary's own.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: subtarget
spec:
  template:
    spec:
      containers:
        - name: subtarget
          startupProbe:
            grpc: null
            exec: {command: [subtarget, health, --timeout=3s, --retries=0]}
          readinessProbe:
            grpc: null
            exec: {command: [subtarget, health, --timeout=3s, --retries=0]}
          livenessProbe:
            grpc: null
            exec: {command: [subtarget, health, --timeout=3s, --retries=0]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: subtarget-tls}
