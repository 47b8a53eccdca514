# A tag such as v0.8.0 publishes the image and the chart. The repository needs the variables
# REGISTRY (a host) and IMAGE (host and path), and the secrets REGISTRY_USER and REGISTRY_TOKEN.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      CHART: charts/federation-controller
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4

      - name: Check that the tag is the version of the crate and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "version: $version" "$CHART/Chart.yaml"
          grep -qxF "appVersion: $version" "$CHART/Chart.yaml"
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

      - name: Package the chart for that image, and attach it to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' "$CHART/values.yaml"
          helm lint --strict "$CHART"
          helm package "$CHART"
          gh release create "$GITHUB_REF_NAME" --generate-notes "federation-controller-$VERSION.tgz"
