# The record of an install by release 0.1.0 cannot stop pods once the agent has taken the default pod network away.
# This file sorts last, so it counts only then. The record removes it, with all that is new in its folder.
[ ! -d /var/lib/cni/networks/hostward ] || [ ! -d /etc/cni/net.d ] ||
    echo '{"cniVersion": "0.4.0", "name": "removal", "plugins": [{"type": "loopback"}]}' >/etc/cni/net.d/zz-hostward-removal.conflist
