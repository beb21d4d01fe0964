#!/usr/bin/env bash
# Usage: push.sh REF ARCH=TAR...
# Pushes an image for each TAR from layer.sh, and an index if there are several. REF's tag moves
# only once all is there. Prints REF with its digest. crane logs in as `docker login` has.
set -euo pipefail

ref=$1
shift
repository=$(sed -E 's|:[^:/]*$||' <<<"$ref")
if ! command -v crane >/dev/null; then
  PATH=$("$(dirname "$0")/../../third_party/install-test-tools.sh" clients):$PATH
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Usage: pack ARCH TAR
# Makes $work/image.tar, in the format of `docker save`. The user is a number, since the kubelet
# cannot check a name against runAsNonRoot.
pack() {
  cp "$2" "$work/layer.tar"
  cat >"$work/config.json" <<END
{
  "os": "linux",
  "architecture": "$1",
  "config": {
    "User": "65532:65532",
    "Env": ["PATH=/usr/local/bin:/usr/bin"],
    "Entrypoint": ["/usr/bin/nodefit"],
    "Cmd": ["serve"],
    "Labels": {"org.opencontainers.image.title": "nodefit"}
  },
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$2" | cut -d' ' -f1)"]}
}
END
  echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >"$work/manifest.json"
  tar -C "$work" -cf "$work/image.tar" manifest.json config.json layer.tar
}

manifests=()
for each in "$@"; do
  pack "${each%%=*}" "${each#*=}"
  target=$ref
  (($# == 1)) || target=$repository@$(crane digest --tarball "$work/image.tar")
  pushed=$(crane push "$work/image.tar" "$target")
  manifests+=(--manifest "$pushed")
done
(($# == 1)) || pushed=$(crane index append --docker-empty-base "${manifests[@]}" --tag "$ref")
echo "$ref@${pushed#*@}"
