#!/bin/bash
# host.sh ADDRESS COMMAND...: the first process of one rehearsal host, in new network, mount and PID namespaces.
# The host gets its own /tmp, /run, /dev/shm and HOME, and everything else is read-only, so no disk is shared.
set -eu
address=$1
shift
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
mount -t tmpfs none /run
mkdir /run/checkout /run/sshd
mount --bind "$checkout" /run/checkout
mount -t tmpfs none /tmp
mount -t tmpfs none /dev/shm
mkdir -p "$checkout" /tmp/home
mount --bind -o ro /run/checkout "$checkout"
mount -o remount,bind,ro /run/checkout
sed 's#^\(root:\([^:]*:\)\{4\}\)[^:]*#\1/tmp/home#' /etc/passwd >/run/passwd
mount --bind /run/passwd /etc/passwd
mount -o remount,bind,ro /

export HOME=/tmp/home
echo '{}' >~/ray_bootstrap_config.yaml
cat >~/.bashrc <<EOF
export PATH=$(dirname "$PYTHON"):$PATH HOST_ADDRESS=$address PYTHONDONTWRITEBYTECODE=1
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
EOF
echo '. ~/.bashrc' >~/.profile
. ~/.bashrc
ip link set lo up
cd ~
exec "$@"
