#!/usr/bin/env bash
# Process 1 of the namespaces that run.sh makes. It builds the node's root in memory, hides from it
# all that belongs to the whole machine, and makes it the only root.
set -euo pipefail
(($$ == 1)) || { echo "only run.sh may start this" >&2 && exit 2; }

r=$WORK/root
mount -t tmpfs -o mode=755 node "$r"
tar -xf "$DEBIAN" -C "$r" --exclude='./dev/*'
cd "$r"
mkdir src input logs old
mount --bind -o ro "$OLDPWD" src
mount --bind -o ro "$WORK/input" input
mount --bind "$WORK/logs" logs
for program in "$CLIENTS"/{kubectl,helm,crane} "$SERVERS"/kube{let,-apiserver,-controller-manager,-scheduler}; do
  touch "usr/local/bin/${program##*/}"
  mount --bind -o ro "$program" "usr/local/bin/${program##*/}"
done

# Only cgroup2 is mounted, so the kubelet never sees the machine's other hierarchies.
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
mount -t tmpfs -o mode=755 tmpfs run
for device in null zero full random urandom tty; do
  touch "dev/$device"
  mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
for each in 0:stdin 1:stdout 2:stderr; do ln -s "/proc/self/fd/${each%:*}" "dev/${each#*:}"; done
# The kubelet reads this in place of the machine's kernel log.
mkfifo dev/kmsg

# Of the kernel's settings only those of the network stay writable, and they are the namespace's
# own. The six that the kubelet insists on are covered by files with the values that it wants.
mount --bind proc/sys proc/sys
mount --bind proc/sys/net proc/sys/net
mount -o remount,bind,ro "$r/proc/sys"
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  mask=run/mask-$(basename "${setting%=*}")
  echo "${setting#*=}" >"$mask"
  mount --bind "$mask" "proc/sys/${setting%=*}"
done

rm -f etc/resolv.conf
touch etc/resolv.conf
echo '127.0.0.1 localhost' >etc/hosts
hostname node1
pivot_root . old
cd /
hash -r
umount -l /old
# Mounts may be shared only now that the machine's own are out of reach.
mount --make-rshared /
# This shell stays as process 1, to reap the processes whose parents have gone.
exec env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin NODEFIT_IN_NODE=1 \
  bash -c '/src/test/node/up.sh "$@"; exit $?' init "$@"
