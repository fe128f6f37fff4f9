name: release
on:
  push: {tags: ["v*"]}

permissions: {contents: read}

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: sudo apt-get update && sudo apt-get install --yes qemu-user libc6-arm64-cross libgcc-s1-arm64-cross
      - run: release/build
      - run: release/check
      - uses: actions/upload-artifact@v4
        with: {name: linux, path: target/dist/*}

  others:
    strategy:
      matrix:
        include:
          - {os: macos-14, target: aarch64-apple-darwin, program: tagwright}
          - {os: windows-2022, target: x86_64-pc-windows-msvc, program: tagwright.exe}
    runs-on: ${{ matrix.os }}
    defaults: {run: {shell: bash}}
    env:
      NAME: tagwright-${{ matrix.target }}-${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --locked --release --bin tagwright
      - run: release/stage-cli "target/release/${{ matrix.program }}" "$NAME"
      - run: tar --create --gzip --file "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.target }}", path: "*.tar.gz"}

  draft:
    needs: [linux, others]
    runs-on: ubuntu-24.04
    permissions: {contents: write}
    steps:
      - uses: actions/download-artifact@v4
        with: {merge-multiple: true}
      - run: sha256sum tagwright* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" tagwright* SHA256SUMS
        env: {GH_TOKEN: "${{ github.token }}"}
