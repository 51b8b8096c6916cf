# The base, with TLS. It needs a Secret "subtarget-tls" with tls.crt, tls.key and ca.crt, as
# cert-manager writes it. The certificate must also name "localhost", which the probes call.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

configMapGenerator:
  - name: subtarget
    behavior: merge
    literals:
      - SUBTARGET_TLS_CERT=/tls/tls.crt
      - SUBTARGET_TLS_KEY=/tls/tls.key
      # For `subtarget health`.
      - SUBTARGET_SERVER=https://localhost:50051
      - SUBTARGET_TLS_CA=/tls/ca.crt

patches:
  - path: subtarget.yaml
