#!/usr/bin/env bash
# Usage: [VARIABLE=VALUE]... fresh.sh
# Runs make on a clone of HEAD in a new Debian that has only git and make, and sudo for a user.
# docs/internals/development.md lists the variables.
#
# The new system lives in memory, in mount and process namespaces of its own, so the kernel takes
# away its files, mounts and processes however this script ends.
set -euo pipefail
script=$(realpath "$0")
cd "$(dirname "$script")/.."

export RELEASE=${RELEASE:-bookworm} RUN_AS=${RUN_AS:-root} GOALS=${GOALS:-deb demo test}
export MIRROR=${MIRROR:-} INSPECT=${INSPECT:-} CMAKE_FLAGS=${CMAKE_FLAGS:-} JOBS=${JOBS:-$(nproc)}
export http_proxy=${http_proxy:-}

fail() {
  echo "test-fresh: $*" >&2
  exit 2
}

# Usage: in_root USER COMMAND...
# Nothing of the caller's environment gets in, since it could hide a missing prerequisite.
in_root() {
  local user=$1 home=/root path=/usr/sbin:/usr/bin
  shift
  [[ $user == root ]] || home=/home/$user path=/usr/bin
  chroot --userspec="$user:$user" "$root" \
    env -i -C "$home" HOME="$home" USER="$user" PATH="$path" LANG=C.UTF-8 "$@"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || fail "$output"$'\n'"failed: $*"
}

make_root() {
  echo "== Installing Debian $RELEASE with git and make"
  mount -t tmpfs -o mode=755 nodefit-fresh "$root"
  quietly debootstrap --variant=minbase --force-check-gpg "$RELEASE" "$root" "$MIRROR"
  mount --rbind /dev "$root/dev"
  mount -t proc proc "$root/proc"
  mount -t sysfs -o ro sysfs "$root/sys"
  echo "127.0.0.1 localhost $HOSTNAME" >"$root/etc/hosts"
  if [[ -n $http_proxy ]]; then
    echo "Acquire::http::Proxy \"$http_proxy\";" >"$root/etc/apt/apt.conf.d/proxy"
  fi

  local packages=(git make)
  [[ $RUN_AS == root ]] || packages+=(sudo)
  quietly in_root root apt-get update
  quietly in_root root DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${packages[@]}"
  if [[ $RUN_AS == user ]]; then
    in_root root useradd --create-home user
    echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
  fi

  local clone
  clone=$(in_root "$RUN_AS" pwd)/nodefit
  git -c advice.detachedHead=false clone --quiet --no-local . "$root$clone"
  in_root root chown -R "$RUN_AS:" "$clone"
}

run_goals() {
  local goal commit
  commit=$(in_root "$RUN_AS" git -C nodefit rev-parse --short HEAD) || return
  for goal in $GOALS; do
    echo "== make $goal"
    in_root "$RUN_AS" env -C nodefit make "$goal" JOBS="$JOBS" CMAKE_FLAGS="$CMAKE_FLAGS" \
      </dev/null || {
      echo "test-fresh: make $goal FAILED at $commit on $RELEASE as $RUN_AS" >&2
      return 1
    }
  done
  echo "test-fresh: make $GOALS passed at $commit on $RELEASE as $RUN_AS"
}

if [[ ${1:-} == --in-namespaces ]]; then
  root=$2 status=0
  umask 022
  make_root
  run_goals || status=$?
  [[ -z $INSPECT ]] || in_root "$RUN_AS" env -C nodefit TERM="${TERM:-dumb}" bash || true
  exit "$status"
fi

[[ $RUN_AS == root || $RUN_AS == user ]] || fail "RUN_AS is root or user, not $RUN_AS"
[[ -e /usr/share/debootstrap/scripts/$RELEASE ]] ||
  fail "debootstrap knows no release $RELEASE; give a code name, such as bookworm or trixie"
[[ -n $MIRROR ]] || MIRROR=$(third_party/debian-mirror.sh)
[[ -n $MIRROR ]] || fail "apt knows no Debian mirror; run apt-get update, or set MIRROR"
[[ -n $http_proxy ]] || eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
if ((EUID != 0)); then
  exec sudo --preserve-env=RELEASE,RUN_AS,GOALS,MIRROR,INSPECT,CMAKE_FLAGS,JOBS,http_proxy "$script"
fi
[[ -z $(git --no-optional-locks status --porcelain) ]] ||
  echo "test-fresh: changes that are not committed are left out" >&2

root=$(mktemp -d -t nodefit-fresh.XXXXXX)
trap 'rmdir "$root"' EXIT
setpriv --pdeathsig KILL unshare --mount --propagation private --pid --kill-child --mount-proc \
  "$script" --in-namespaces "$root"
