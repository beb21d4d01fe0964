#!/usr/bin/env bash
# Runs in the root that inside.sh has made. It sets the node's network up and starts the tests.
set -euo pipefail
[[ ${NODEFIT_IN_NODE:-} ]] || { echo "only inside.sh may start this" >&2 && exit 2; }

exec 9<>/dev/kmsg
# A cgroup that has children for containers may hold no process itself.
mkdir /sys/fs/cgroup/init
mapfile -t processes </sys/fs/cgroup/cgroup.procs
for process in "${processes[@]}"; do
  # A process outside this namespace is listed as 0.
  ((process == 0)) || echo "$process" >/sys/fs/cgroup/init/cgroup.procs
done

# With no kube-proxy, the API server itself has the address of the `kubernetes` Service.
ip link set lo up
ip addr add 198.51.100.1/32 dev lo
ip link add cni0 address 02:00:00:00:00:01 type bridge
ip addr add 192.0.2.1/24 dev cni0
ip link set cni0 up
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
 "isDefaultGateway": true, "ipMasq": false, "ipam": {"type": "host-local", "subnet": "192.0.2.0/24"}}]}
END

cd /src/test
timeout 1800 python3 -B -u -m pytest -rP --durations=0 node "$@"
