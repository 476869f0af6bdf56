FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
# The caches keep downloaded and compiled dependencies from one build to the next.
# On ARM, the allocator must be built for the largest pages that a kernel may have.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    if [ "$(uname -m)" = aarch64 ]; then export JEMALLOC_SYS_WITH_LG_PAGE=16; fi \
    && cargo build --release --locked \
    && install -D --strip target/release/writgate /image/usr/local/bin/writgate

# The rest of the image: the libraries that the binary links, the public roots, a user, and the package records by
# which a scanner knows the libraries' versions.
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN ldd /image/usr/local/bin/writgate | grep -o '/[^ ]*' | xargs cp --dereference --parents -t /image \
    && cp --dereference --parents -t /image /etc/ssl/certs/ca-certificates.crt /etc/os-release /etc/debian_version \
    && echo 'writgate:x:65532:65532::/nonexistent:/sbin/nologin' >/image/etc/passwd \
    && echo 'writgate:x:65532:' >/image/etc/group \
    && echo 'hosts: files dns' >/image/etc/nsswitch.conf \
    && mkdir -p /image/var/lib/dpkg \
    && dpkg-query --status libc6 libgcc-s1 ca-certificates >/image/var/lib/dpkg/status

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin WRITGATE_LISTEN=0.0.0.0:8080
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["writgate"]
CMD ["serve"]
