# A tag such as v0.1.0 publishes the image and the chart to this repository's packages, and makes a release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  files:
    runs-on: ubuntu-24.04
    outputs:
      image: ${{ steps.names.outputs.image }}
      version: ${{ steps.names.outputs.version }}
    steps:
    - uses: actions/checkout@v4
      with: {persist-credentials: false}
    - uses: actions/setup-python@v5
      with: {python-version: "3.12"}
    - id: names
      run: |
        echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"
        echo "version=${GITHUB_REF_NAME#v}" >> "$GITHUB_OUTPUT"
    - run: make lint
    - run: .venv/bin/pytest -q tests/unit tests/api/production
    - name: The wheel, the chart and Cluster API's components
      env:
        IMAGE: ${{ steps.names.outputs.image }}
      run: |
        .venv/bin/pip wheel --no-deps --wheel-dir dist .
        .venv/bin/python scripts/release_files.py "$GITHUB_REF_NAME" "$IMAGE" dist
    - uses: actions/upload-artifact@v4
      with: {name: dist, path: dist, if-no-files-found: error}

  image:
    needs: files
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
    - uses: actions/checkout@v4
      with: {persist-credentials: false}
    - uses: docker/setup-qemu-action@v3
    - uses: docker/setup-buildx-action@v3
    - uses: docker/login-action@v3
      with:
        registry: ghcr.io
        username: ${{ github.actor }}
        password: ${{ github.token }}
    - name: Before anything is pushed, the image runs as the chart runs it
      run: |
        docker build --tag hostward:trial .
        docker run --rm --read-only --cap-drop ALL --network none hostward:trial --version
    - uses: docker/build-push-action@v6
      with:
        context: .
        platforms: linux/amd64,linux/arm64
        push: true
        tags: ${{ needs.files.outputs.image }}:${{ needs.files.outputs.version }}
        labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}

  publish:
    needs: [files, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/download-artifact@v4
      with: {name: dist, path: dist}
    - uses: azure/setup-helm@v4
    - name: The chart
      run: |
        echo "$GH_TOKEN" | helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
        helm push dist/hostward-*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
    - name: The release, whose notes begin with what a user must do to upgrade
      run: |
        gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag \
          --notes-file dist/CHANGELOG.md --generate-notes
