# From the repository's root: docker build -f deploy/Dockerfile -t localhost/subtarget:0.2.0 .

# Any image with Rust, a C compiler and glibc 2.34 or later. A static binary from an older glibc
# cannot resolve host names.
ARG BUILDER=rust:1.95-slim-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# Naming the target keeps crt-static away from procedural macros, which must be dynamic.
RUN target="$(rustc --print host-tuple)" \
    && RUSTFLAGS="-C target-feature=+crt-static" CARGO_PROFILE_RELEASE_STRIP=symbols \
       cargo build --release --locked --package subtarget --target "$target" \
    && install -D "target/$target/release/subtarget" /image/usr/bin/subtarget \
    && install -D -m 644 LICENSE /image/usr/share/doc/subtarget/LICENSE \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && mkdir /empty \
    && rm -r target

FROM scratch
LABEL org.opencontainers.image.title="subtarget" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
# This is every IPv4 and IPv6 address. The server refuses it until it is given --token-file,
# --tls-client-ca or --allow-anonymous.
ENV SUBTARGET_LISTEN=[::]:50051 \
    SUBTARGET_DATA_DIR=/data \
    PATH=/usr/bin
VOLUME /data
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["subtarget", "health", "--timeout", "3s", "--retries", "0"]
ENTRYPOINT ["subtarget"]
CMD ["serve"]
