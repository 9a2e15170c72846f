#!/usr/bin/env bash
# Run as `unshare --map-root-user --net --mount two_nodes.sh COMMAND...`. It makes a second network namespace,
# joins the two by a cable, gives each a /dev/shm of its own, and runs COMMAND in the first.
# SECOND_NODE is the process whose namespaces are the second node's. No route leads anywhere else.
set -euo pipefail
PATH="$PATH:/usr/sbin:/sbin"

unshare --net --mount sleep infinity &
export SECOND_NODE=$!
trap 'kill $SECOND_NODE' EXIT
while [ "$(cat /proc/$SECOND_NODE/comm)" != sleep ]; do sleep 0.05; done

second() { nsenter --target "$SECOND_NODE" --net --mount --preserve-credentials "$@"; }
ip link add first type veth peer name second netns "$SECOND_NODE"
for setup in "env first 1" "second second 2"; do
    read -r run name number <<<"$setup"
    $run ip address add "192.0.2.$number/24" dev "$name"
    $run ip link set "$name" up
    $run ip link set lo up
    $run mount -t tmpfs tmpfs /dev/shm
done
"$@"
