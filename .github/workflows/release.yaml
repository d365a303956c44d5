# Publishes a tag such as v0.1.0. The repository needs the variables REGISTRY (HOST[/PATH]) and REGISTRY_USER, and
# the secret REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  arm64:
    runs-on: ubuntu-24.04-arm
    steps:
    - uses: actions/checkout@v4
    - uses: mamba-org/setup-micromamba@v2
    - run: rustup update stable && sudo apt-get update
    - run: cargo xtask dist --registry "$REGISTRY"
    - uses: actions/upload-artifact@v4
      with:
        name: arm64
        path: target/dist

  publish:
    needs: arm64
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
    - uses: actions/checkout@v4
    - uses: mamba-org/setup-micromamba@v2
    - uses: actions/download-artifact@v4
      with:
        name: arm64
        path: target/arm64
    - run: rustup update stable && sudo apt-get update
    - name: Build for amd64, and pack both
      run: >-
        cargo xtask dist --registry "$REGISTRY" --with target/arm64
        --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
    # The archives are named by the workspace's version, so a tag that differs from it fails here.
    - name: Push the images
      env:
        REGISTRY_USER: ${{ vars.REGISTRY_USER }}
        REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      run: |
        version=${GITHUB_REF_NAME#v}
        buildah login --username "$REGISTRY_USER" --password-stdin "${REGISTRY%%/*}" <<<"$REGISTRY_PASSWORD"
        for folder in images/*; do
          image=podmonitor-${folder#images/}
          buildah manifest create "$image"
          for arch in amd64 arm64; do
            buildah manifest add "$image" "oci-archive:target/dist/$image-$version-linux-$arch.tar"
          done
          buildah manifest push --all "$image" "docker://$REGISTRY/$image:$version"
        done
    - name: Publish the files
      env:
        GH_TOKEN: ${{ github.token }}
      run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*
