#!/bin/bash
# topology.sh KIND COMMAND...: changes the two test hosts, and then runs the launcher. It leaves rail0 alone.
set -euo pipefail
for h in 0 1; do
    on_host() { ip -n "host$h" "$@"; }
    case $1 in
        families)  # rail1 has only IPv6, rail2 has both, and rail3 is reached through a route.
            on_host address flush dev rail1
            for r in 1 2; do on_host address add "fd00:$r::$((h + 1))/64" dev "rail$r" nodad; done
            on_host -4 address flush dev rail3
            on_host address add "10.$((70 + h)).0.1/24" dev rail3
            on_host route add "10.$((71 - h)).0.0/24" dev rail3
            ;;
        link-local)
            on_host address flush dev rail1
            on_host address add "fe80::$((h + 1))/64" dev rail1 nodad
            ;;
        decoys)  # Both have a container bridge with one address. rail2 swallows packets, and rail3 is in no route.
            on_host link add docker0 up type veth peer name container
            on_host link set container up
            on_host address add 172.17.0.1/16 dev docker0
            on_host neighbour add "10.88.2.$((2 - h))" lladdr 02:00:00:00:00:01 dev rail2
            on_host address flush dev rail3
            on_host address add "10.$((70 + h)).0.1/24" dev rail3
            ;;
        mtu) on_host link set rail2 mtu 9000 gso_max_segs 1 && on_host link set rail3 down ;; # Its switch takes only 1500.
        firewall) on_host rule add ipproto tcp dport 50000-50010 prohibit ;;
        rdma) ;;
        *) exit 2 ;;
    esac
done
if [[ $1 == rdma ]]; then
    # Each rank is started through this, in mounts of its own.
    cat >/run/bin/with-rdma <<'MOUNTS'
#!/bin/bash
set -e
mkdir -p /dev/shm/class/{net,infiniband/mlx5_0/ports/1}
echo '4: ACTIVE' >/dev/shm/class/infiniband/mlx5_0/ports/1/state
[[ -z ${SOFT_ROCE-} ]] || echo rail0 >/dev/shm/class/infiniband/mlx5_0/parent
mount --bind /sys/class/net /dev/shm/class/net
mount --rbind /dev/shm/class /sys/class
exec "$@"
MOUNTS
    chmod +x /run/bin/with-rdma
fi
"${@:2}"
