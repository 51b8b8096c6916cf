# Three replicas and a Valkey, with tokens and without TLS; ../tls adds that.
#
#   deploy/make-secrets deploy/kubernetes/base/secrets
#   kubectl apply -k deploy/kubernetes/base
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - subtarget.yaml
  - valkey.yaml

# Point this at the registry that you pushed deploy/Dockerfile's image to.
images:
  - name: subtarget
    newName: localhost/subtarget
    newTag: 0.2.0

configMapGenerator:
  - name: subtarget
    literals:
      # The StatefulSet's volume and memory limit are sized for these three.
      - SUBTARGET_MAX_DISK=10GiB
      - SUBTARGET_MAX_FILE=2GiB
      - SUBTARGET_MAX_MEMORY=1GiB
      - SUBTARGET_DRAIN_DELAY=10s
      - SUBTARGET_TOKEN_FILE=/secrets/worker-tokens
      - SUBTARGET_ADMIN_TOKEN_FILE=/secrets/admin-tokens
      - SUBTARGET_SHARED_CACHE=redis://subtarget-valkey:6379
      - SUBTARGET_SHARED_CACHE_PASSWORD_FILE=/secrets/valkey-password
      - SUBTARGET_METRICS_LISTEN=[::]:9090
      - SUBTARGET_LOG_FORMAT=json

secretGenerator:
  # Its name stays the same, so that new tokens reach running replicas without a restart.
  - name: subtarget-tokens
    files: [secrets/worker-tokens, secrets/admin-tokens]
    options: {disableNameSuffixHash: true}
  - name: subtarget-valkey
    files: [secrets/valkey-password]
