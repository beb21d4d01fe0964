#!/usr/bin/env bash
# Usage: build.sh REF PLATFORMS BUILD
# Does `make image`: builds the program for each of the comma-separated platforms, in the folder
# BUILD or beside it, and pushes the image.
set -euo pipefail
cd "$(dirname "$0")/../.."

ref=$1 build=$3
IFS=, read -ra platforms <<<"$2"

fail() {
  echo "make image: $*" >&2
  exit 2
}

# Without a host, crane would push to Docker Hub.
[[ $ref =~ ^([^/]*[.:][^/]*|localhost)/[^@:]+:[^@:/]+$ ]] ||
  fail "give a registry, a name and a tag, as in IMAGE=registry.example/nodefit:0.1.0"
((${#platforms[@]})) || fail "PLATFORMS is empty"
for platform in "${platforms[@]}"; do
  [[ $platform =~ ^linux/(amd64|arm64)$ ]] ||
    fail "PLATFORMS takes linux/amd64 and linux/arm64, not $platform"
done

third_party/install-packages.sh image
layers=()
for arch in "${platforms[@]#linux/}"; do
  if [[ $arch == "$(dpkg --print-architecture)" ]]; then
    folder=$build root=/
    "${MAKE:-make}" nodefit BUILD="$build"
  else
    folder=$build-$arch root=$build-$arch/sysroot
    "${MAKE:-make}" cross BUILD="$build" ARCH="$arch"
  fi
  manifests/image/layer.sh "$arch" "$root" "$folder/nodefit" >"$folder/layer.tar"
  layers+=("$arch=$folder/layer.tar")
done
manifests/image/push.sh "$ref" "${layers[@]}"
