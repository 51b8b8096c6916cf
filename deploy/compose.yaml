# Three replicas that share a Valkey, on ports 50051 to 50053.
#
#   deploy/make-secrets deploy/secrets
#   docker compose -f deploy/compose.yaml up --build --detach
#
# The ports are published on loopback. Set PUBLISH_ON to the address that workers use, and read
# about TLS in docs/operations.md first.
name: subtarget

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-replica: &replica
  <<: *confined
  image: localhost/subtarget:0.2.0
  # The image is the one built below, never a registry's of the same name.
  pull_policy: never
  environment:
    SUBTARGET_TOKEN_FILE: /run/secrets/worker-tokens
    SUBTARGET_ADMIN_TOKEN_FILE: /run/secrets/admin-tokens
    SUBTARGET_SHARED_CACHE: redis://valkey:6379
    SUBTARGET_SHARED_CACHE_PASSWORD_FILE: /run/secrets/valkey-password
    SUBTARGET_MAX_DISK: 10GiB
    SUBTARGET_MAX_MEMORY: 1GiB
    SUBTARGET_METRICS_LISTEN: "[::]:9090"
    SUBTARGET_LOG_FORMAT: json
  secrets: [worker-tokens, admin-tokens, valkey-password]
  networks: [default, shared-cache]
  mem_limit: 1280m
  # Calls get 20 seconds to finish, and then the store is flushed.
  stop_grace_period: 30s

services:
  subtarget-0:
    <<: *replica
    build: {context: .., dockerfile: deploy/Dockerfile}
    ports: ["${PUBLISH_ON:-127.0.0.1}:50051:50051"]
    volumes: ["data-0:/data"]
  subtarget-1:
    <<: *replica
    ports: ["${PUBLISH_ON:-127.0.0.1}:50052:50051"]
    volumes: ["data-1:/data"]
  subtarget-2:
    <<: *replica
    ports: ["${PUBLISH_ON:-127.0.0.1}:50053:50051"]
    volumes: ["data-2:/data"]

  # It keeps nothing on disk: replicas publish again what they use.
  valkey:
    <<: *confined
    image: valkey/valkey:9-alpine
    user: "65532:65532"
    command:
      - sh
      - -ec
      - |
        password=$$(cat /run/secrets/valkey-password)
        exec valkey-server --requirepass "$${password:?}" --save "" --maxmemory 1gb --maxmemory-policy allkeys-lru
    secrets: [valkey-password]
    networks: [shared-cache]
    mem_limit: 1536m

networks:
  shared-cache: {internal: true}

volumes:
  data-0:
  data-1:
  data-2:

secrets:
  worker-tokens: {file: secrets/worker-tokens}
  admin-tokens: {file: secrets/admin-tokens}
  valkey-password: {file: secrets/valkey-password}
