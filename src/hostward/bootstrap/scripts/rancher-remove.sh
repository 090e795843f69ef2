# Removes k3s or RKE2, server or agent. The install may have failed anywhere, so any part may be missing, and only the
# check that follows decides. Given: $distribution.
units="$distribution.service $distribution-server.service $distribution-agent.service"
for unit in $units; do systemctl disable --now "$unit" 2>/dev/null; done
[ ! -d "/var/lib/rancher/$distribution/server/tls" ] || end_pods

# k3s keeps local volumes among its own files, where its uninstall script would delete them.
# It also reaches into mounts, so a disk that is mounted there goes first.
storage=/var/lib/rancher/$distribution/storage
findmnt -ln -o TARGET | grep -E "^$storage(/|\$)" | sort -r | while read -r place; do
    umount "$place" || { echo "$place is in use, and the uninstall would empty it."; exit 1; }
    echo "The disk on $place is unmounted, with its volumes."
done || exit
if [ -n "$(ls -A "$storage/" 2>/dev/null)" ] && [ ! -L "$storage" ]; then
    # The volumes are moved within their disk, because no other disk may have space for them.
    for kept in /var/lib/kept-volumes /var/lib/rancher/kept-volumes ""; do
        [ -z "$kept" ] || [ "$(findmnt -n -o ID -T "${kept%/*}")" != "$(findmnt -n -o ID -T "$storage")" ] || break
    done
    [ -n "$kept" ] || { echo "The uninstall would delete the local volumes in $storage. Move them away."; exit 1; }
    mkdir -p -m 700 $kept && aside=$(mktemp -d "$kept/$distribution-XXXXXX") && mv "$storage" "$aside/" || exit
    echo "Its local volumes are kept in $aside."
fi

[ ! -L "$storage" ] || rm "$storage" || exit

# The uninstall script of a k3s agent is k3s-agent-uninstall.sh, and a named service has a script of its name.
folders="/usr/local/bin /opt/bin /usr/bin /opt/$distribution/bin /var/lib/rancher/$distribution/bin"
for pattern in "$distribution-killall.sh" "$distribution*-uninstall.sh"; do
    for folder in $folders; do
        for script in "$folder"/$pattern; do
            # The scripts trace every command, which would push the reason for a failure out of the output.
            [ ! -x "$script" ] || "$script" 2>&1 | grep -v '^+' | tail -n 20
        done
    done
done

# The uninstall scripts leave masked units, such as the other role's. An interrupted installer may leave no script at
# all.
for unit in $units; do
    rm -f "/etc/systemd/system/$unit" "/etc/systemd/system/$unit.env"
    systemctl reset-failed "$unit" 2>/dev/null
done
systemctl daemon-reload
systemctl stop kubepods.slice 2>/dev/null
data=/var/lib/rancher/$distribution
rm -f "$data/agent/kubelet.kubeconfig" "$data/server/token"
exit 0
