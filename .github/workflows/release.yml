# A tag such as v0.8.0 publishes the image, the chart, the program and its krew manifest.
# The repository needs the variables REGISTRY (a host) and IMAGE (host and path), and the secrets REGISTRY_USER and REGISTRY_TOKEN.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: write

jobs:
  program:
    strategy:
      matrix:
        include:
          # The programs for Linux are static, so that they run on any distribution.
          - {system: linux-amd64, runner: ubuntu-24.04, flags: -C target-feature=+crt-static}
          - {system: linux-arm64, runner: ubuntu-24.04-arm, flags: -C target-feature=+crt-static}
          - {system: darwin-amd64, runner: macos-15-intel}
          - {system: darwin-arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4

      - name: Build and pack the program
        run: |
          rustup default 1.95
          cargo rustc --locked --release -p federation-controller --bin federation-controller -- ${{ matrix.flags }}
          target/release/federation-controller --version
          .github/package archive target/release/federation-controller ${{ matrix.system }}

      - uses: actions/upload-artifact@v4
        with:
          name: program-${{ matrix.system }}
          path: federation-controller-*.tar.gz

  release:
    needs: program
    runs-on: ubuntu-24.04
    env:
      CHART: charts/federation-controller
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4

      - name: Check that the tag is the version of the crate, the chart and the plugin
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "version: $version" "$CHART/Chart.yaml"
          grep -qxF "appVersion: $version" "$CHART/Chart.yaml"
          grep -qxF "version = \"$version\"" integrations/coldfront/pyproject.toml
          echo "VERSION=$version" >> "$GITHUB_ENV"

      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_TOKEN }}

      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      # The image's tag has no "v": SLATE's client reads it as a version.
      - name: Build and push the image
        run: docker buildx build --platform linux/amd64,linux/arm64 --push --tag "$IMAGE:$VERSION" .

      - uses: actions/download-artifact@v4
        with:
          pattern: program-*
          merge-multiple: true

      - name: Package the chart for that image, and attach it to a release with the programs
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' "$CHART/values.yaml"
          helm lint --strict "$CHART"
          helm package "$CHART"
          .github/package krew "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" --generate-notes \
            "federation-controller-$VERSION.tgz" "federation-controller-$VERSION"-*.tar.gz federation.yaml
