#!/bin/sh
# manager.sh UNIT_FOLDER RUNTIME_FOLDER: a real systemd that can touch no process or cgroup but its own.
# It ends, with all that it started, when its standard input closes. Status 77: this machine refuses.
mine=$(findmnt -nft cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)
group=$(mktemp -d "$mine/goosesight.XXXX") || exit 77
trap 'sleep 0.3; find "$group" -depth -type d -delete' EXIT
unshare -Cmpf true || exit 77
(
    echo 0 >"$group/cgroup.procs"
    # shellcheck disable=SC2016
    exec unshare -Cmpf --mount-proc --kill-child sh -ec '
        mount -t tmpfs none /run
        mount -t cgroup2 none /sys/fs/cgroup
        mkdir -pm700 /run/systemd/system "$1"
        export HOME="$1" XDG_RUNTIME_DIR="$1" SYSTEMD_UNIT_PATH="$0"
        unset DBUS_SESSION_BUS_ADDRESS
        /lib/systemd/systemd --user --unit=basic.target &
        until [ -S "$1/systemd/private" ]; do sleep 0.05; done
        while read -r command; do
            echo "$(systemctl --user $command 2>&1 | tr "\n" " ")"
        done' "$1" "$2"
)
