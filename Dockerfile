FROM rust:1.95-bookworm AS compile
WORKDIR /source
COPY . .
RUN cargo rustc --locked --release -p federation-controller --bin federation-controller -- -C target-feature=+crt-static \
    && install -D target/release/federation-controller /root-fs/federation-controller \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /root-fs/etc/ssl/certs/ca-certificates.crt

# With `--build-context compile=DIR` the image takes a static binary from DIR/root-fs instead.
FROM scratch
COPY --from=compile /root-fs/ /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/federation-controller"]
