# Saves a snapshot of etcd. Hosts seldom have etcdctl, so this runs the static one in etcd's image.
data=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml 2>/dev/null)
[ -n "$data" ] || { echo "etcd does not run on this node, so no snapshot was taken."; exit 0; }
first=$snapshots/etcd-$mark.db file=$snapshots/etcd-$mark.db
# Only the first snapshot is from before any change, so a retry does not overwrite it.
[ ! -s "$first" ] || file=$snapshots/etcd-$mark-retry.db
flag() { sed -n "s/^ *- --$1=//p" /etc/kubernetes/manifests/etcd.yaml; }
fail() {
    rm -f "$file.new" "$file.new.part"
    echo "$1"
    [ -s "$first" ] && echo "The snapshot of an earlier try is $first."
    exit
}
# Any pod can have etcd's command line, and its etcdctl would run as root. Only etcd can have its database open.
is_etcd() {
    for open in "$1"/fd/*; do [ "$open" -ef "$data/member/snap/db" ] && return; done
}
etcdctl=
for line in $(grep -lszxF -- "--data-dir=$data" /proc/[0-9]*/cmdline); do
    is_etcd "${line%/*}" || continue
    for found in "${line%/*}/root/usr/local/bin/etcdctl" "${line%/*}/root/bin/etcdctl"; do
        [ ! -x "$found" ] || etcdctl=$found
    done
done
[ -n "$etcdctl" ] || etcdctl=$(command -v etcdctl) || fail "etcd is not running, or neither it nor the host has etcdctl."
umask 077
mkdir -p "$snapshots" || exit
pki=$(flag trusted-ca-file)
ETCDCTL_API=3 no_proxy='*' NO_PROXY='*' "$etcdctl" --endpoints "$(flag listen-client-urls | cut -d, -f1)" --cacert "$pki" \
    --cert "${pki%/*}/healthcheck-client.crt" --key "${pki%/*}/healthcheck-client.key" --command-timeout 9m \
    snapshot save "$file.new" || fail "No snapshot could be taken."
mv "$file.new" "$file" && flush "$file" "$snapshots" || exit
for other in "$snapshots"/etcd-*; do [ "$other" = "$file" ] || [ "$other" = "$first" ] || rm -f "$other"; done
echo "The snapshot is $file."
