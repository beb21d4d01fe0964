#!/usr/bin/env bash
# Usage: run.sh [PYTEST_FLAG]...
# Runs test_node.py on a real kubelet and containerd. The exit status is 77 if it cannot.
#
# This part runs on the machine itself. It gathers the node's files and makes one cgroup below its
# own. inside.sh is then process 1 of new namespaces, and the kernel takes away the node's
# processes, mounts, files and network when that ends. Only $NODEFIT_BUILD/node is written to.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly OLD_RELEASE=3d4d58c
readonly PACKAGES=containerd,runc,containernetworking-plugins,iproute2,mount,etcd-server,\
openssl,python3-pytest,python3-yaml
readonly NAMESPACES=(--mount --pid --net --cgroup --uts --ipc --fork --kill-child --propagation private)
build=${NODEFIT_BUILD:-$PWD/build}
work=$build/node
# mount would otherwise keep its notes in the machine's /run/mount.
export LIBMOUNT_UTAB=$work/utab

skip() {
  echo "test-node: SKIPPED, because $*" >&2
  exit 77
}

check_privileges() {
  ((EUID == 0)) || skip "it needs root"
  unshare "${NAMESPACES[@]}" --mount-proc true || skip "it may not create namespaces here"
  local hierarchy module
  hierarchy=$(findmnt --first-only --noheadings --types cgroup2 --output TARGET) ||
    skip "no cgroup2 file system is mounted"
  cgroup=$hierarchy$(sed -n 's/^0:://p' /proc/self/cgroup)/nodefit-node-$$
  [[ -w ${cgroup%/*} ]] || skip "it may not create a cgroup in ${cgroup%/*}"
  # The kernel would load these on first use, and they would stay loaded.
  for module in bridge veth overlay; do
    if grep -qs "/$module\.ko" "/lib/modules/$(uname -r)/modules.dep" &&
      ! grep -q "^$module " /proc/modules; then
      skip "a kernel module is not loaded; run: modprobe -a bridge veth overlay"
    fi
  done
}

find_tools() {
  local status=0
  clients=$(third_party/install-test-tools.sh clients) &&
    servers=$(third_party/install-test-tools.sh kubernetes-1.34) || status=$?
  ((status != 3)) || skip "Kubernetes is fetched with micromamba"
  return "$status"
}

# The node's Debian is kept between runs, under a name that changes with its packages.
make_debian() {
  debian=$work/debian-$(cksum <<<"$PACKAGES" | cut -d' ' -f1).tar
  [[ ! -e $debian ]] || return 0
  echo "test-node: installing the node's Debian into $debian" >&2
  local mirror=${MIRROR:-$(third_party/debian-mirror.sh)} http_proxy=${http_proxy:-}
  [[ -n $http_proxy ]] || eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
  # shellcheck disable=SC2016  # The inner shell expands these.
  http_proxy=$http_proxy TMPDIR=$work/root setpriv --pdeathsig KILL \
    unshare --mount --propagation private --pid --kill-child --mount-proc \
    sh -c 'mount -t tmpfs tmpfs "$TMPDIR" && exec mmdebstrap "$@"' sh --quiet --mode=root \
    --format=tar --variant=essential --include="$PACKAGES" bookworm "$debian.part" ${mirror:+"$mirror"}
  mv "$debian.part" "$debian"
}

# Fills the folder that the node sees as /input.
make_input() {
  local input=$work/input
  manifests/image/layer.sh "$(dpkg --print-architecture)" / "$build/nodefit" >"$input/nodefit.tar"
  # The same program as a command, with the libraries of the image.
  mkdir "$input/image"
  tar -xf "$input/nodefit.tar" -C "$input/image"
  gcc -static -o "$input/pause" test/node/programs/pause.c
  if [[ $(uname -m) == x86_64 ]]; then
    third_party/install-packages.sh cross-arm64
    gcc -static -O3 -march=x86-64-v3 -o "$input/solver" test/node/programs/pause.c
    gcc -static -o "$input/opaque" test/node/programs/opaque.c
    aarch64-linux-gnu-gcc -static -o "$input/foreign" test/node/programs/pause.c
  fi
  git archive "$OLD_RELEASE:manifests/chart" --prefix=old-chart/ | tar -x -C "$input"
}

# shellcheck disable=SC2317  # A trap calls this.
stop() {
  # A second signal must not cut this short.
  trap '' HUP INT TERM
  [[ -z $node ]] || kill -KILL "$node" || true
  for _ in {1..300}; do
    ! grep -q 'populated 0' "$cgroup/cgroup.events" || break
    sleep 0.1
  done
  find "$cgroup" -depth -type d -exec rmdir {} +
}

check_privileges
third_party/install-packages.sh image node
find_tools
mkdir -p "$work/root"
exec 9>"$work/lock"
flock 9
rm -rf "$work"/{input,logs}
mkdir "$work"/{input,logs}
make_debian
make_input

mkdir "$cgroup"
node=
trap stop EXIT
trap 'exit 1' HUP INT TERM
# shellcheck disable=SC2016  # The inner shell expands these.
DEBIAN=$debian WORK=$work CLIENTS=$clients SERVERS=$servers setpriv --pdeathsig KILL \
  bash -c 'echo $$ >"$0/cgroup.procs" && exec unshare "$@"' "$cgroup" "${NAMESPACES[@]}" \
  test/node/inside.sh "$@" 9>&- &
node=$!
status=0
wait "$node" || status=$?
node=
((status == 0)) || echo "test-node: the servers' logs are in $work/logs" >&2
exit "$status"
