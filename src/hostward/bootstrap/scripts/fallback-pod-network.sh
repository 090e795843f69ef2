# Adds a fallback CNI file. Without one, the undo record of an install by release 0.1.0 cannot stop pods once the agent
# has removed the default pod network. The file sorts last, so the runtime uses it only in that case. The undo record
# removes it, with all that is new in its folder.
[ ! -d /var/lib/cni/networks/hostward ] || [ ! -d /etc/cni/net.d ] ||
    echo '{"cniVersion": "0.4.0", "name": "removal", "plugins": [{"type": "loopback"}]}' >/etc/cni/net.d/zz-hostward-removal.conflist
