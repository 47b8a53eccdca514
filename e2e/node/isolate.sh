#!/usr/bin/env bash
# Runs a command in private network, mount, PID and cgroup namespaces that are fit for a kubelet,
# so that the host is the same afterwards.
#
#   isolate.sh check        says why this host cannot, and fails if so
#   isolate.sh run COMMAND...
set -euo pipefail

namespaces=(unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child --mount-proc)

check() {
    local program
    [[ $EUID == 0 ]] || { echo "it needs root"; return 1; }
    for program in containerd ctr runc buildah ip iptables ipset conntrack cc /usr/lib/cni/bridge; do
        command -v "$program" >/dev/null || { echo "$program is not installed"; return 1; }
    done
    [[ -w /sys/fs/cgroup/memory/cgroup.procs ]] || { echo "it needs writable cgroups of version 1"; return 1; }
    "${namespaces[@]}" sh -c 'ip link add probe type bridge && iptables -t nat -N probe' >/dev/null 2>&1 ||
        { echo "this host allows no private namespaces with a bridge and NAT"; return 1; }
}

# Each hierarchy of cgroups, as "folder controllers".
hierarchies() {
    findmnt --types cgroup --noheadings --output TARGET,FS-OPTIONS
}

# Whatever the containers add goes under cgroups of our own, which are removed at the end.
run() {
    local folder options controller own
    cgroups=()
    trap 'sleep 1; find "${cgroups[@]}" -depth -type d -delete' EXIT
    while read -r folder options; do
        controller=${options#rw,}
        own=$folder$(grep -E "[:,]${controller%%,*}[:,]" /proc/self/cgroup | cut -d: -f3)
        cgroups+=("$own/federation-node-$$")
        mkdir "${cgroups[-1]}"
        if [[ $options == *cpuset* ]]; then
            cp "$own/cpuset.cpus" "$own/cpuset.mems" "${cgroups[-1]}"
        fi
    done < <(hierarchies)
    (
        for folder in "${cgroups[@]}"; do echo "$BASHPID" >"$folder/cgroup.procs"; done
        exec "${namespaces[@]}" "$0" inside "$@"
    )
}

inside() {
    local folder options setting mounts
    mounts=$(hierarchies)
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while read -r folder options; do
        mkdir -p "$folder"
        mount -t cgroup -o "$options" cgroup "$folder"
    done <<<"$mounts"
    for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done

    # The kubelet wants six settings that the host shares. It is shown private files, and can write none.
    mount --bind /proc/sys/net /proc/sys/net
    mount --rbind /proc/sys /proc/sys
    mount -o remount,bind,ro /proc/sys
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        echo "${setting#*=}" >"/run/${setting//\//.}"
        mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
    done
    mount --make-rshared /

    ip link set lo up
    ip link add cni0 address 02:00:00:00:00:01 type bridge
    ip address add 10.88.0.1/24 dev cni0
    ip link set cni0 up
    ip route add default dev cni0
    # The shell stays as process 1, to reap what the containers leave.
    "$@"
    exit
}

"$@"
