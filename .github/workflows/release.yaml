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

  # Only the plugin runs on these systems.
  plugin:
    strategy:
      matrix:
        include:
        - {runner: macos-15, target: aarch64-apple-darwin, platform: darwin-arm64, program: kubectl-pm}
        - {runner: macos-15, target: x86_64-apple-darwin, platform: darwin-amd64, program: kubectl-pm}
        - {runner: windows-2022, target: x86_64-pc-windows-msvc, platform: windows-amd64, program: kubectl-pm.exe}
    runs-on: ${{ matrix.runner }}
    steps:
    - uses: actions/checkout@v4
    - shell: bash
      env:
        TARGET: ${{ matrix.target }}
        PLATFORM: ${{ matrix.platform }}
        PROGRAM: ${{ matrix.program }}
      run: |
        rustup update stable && rustup target add "$TARGET"
        cargo build --locked --release --package kubectl-pm --target "$TARGET"
        tar -czf "podmonitor-${GITHUB_REF_NAME#v}-$PLATFORM.tar.gz" LICENSE -C "target/$TARGET/release" "$PROGRAM"
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.platform }}
        path: podmonitor-*.tar.gz

  publish:
    needs: [arm64, plugin]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
    - uses: actions/checkout@v4
    - uses: mamba-org/setup-micromamba@v2
    - uses: actions/download-artifact@v4
      with:
        merge-multiple: true
        path: target/others
    - run: rustup update stable && sudo apt-get update
    - name: Build for amd64, and pack all
      run: >-
        cargo xtask dist --registry "$REGISTRY" --with target/others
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
