# Finds the node that this host runs, and changes nothing. Given: $authorities, the cluster's CAs in base64.
fail() { echo "$1"; exit 1; }
distribution=
for kind in rke2 k3s kubeadm; do
    case $kind in
    kubeadm) units=kubelet.service kubeconfig=/etc/kubernetes/kubelet.conf data=/var/lib/kubelet ;;
    *) units=$(systemctl list-units --plain --no-legend --state=active "$kind*.service" | cut -d' ' -f1) data=/var/lib/rancher/$kind ;;
    esac
    for unit in $units; do
        pid=$(systemctl show --value -p MainPID "$unit")
        [ "${pid:-0}" = 0 ] || { distribution=$kind; break 2; }
    done
done
[ -n "$distribution" ] || fail "No service of the kubelet, k3s or RKE2 is running."
flag() { sed -nE -e "s/^($1)=//p" -e "/^($1)\$/{n;p;}" | tail -n 1; }

if [ $distribution = kubeadm ]; then
    given=$(tr '\0' '\n' </proc/$pid/cmdline | flag --kubeconfig) && kubeconfig=${given:-$kubeconfig}
    given=$(tr '\0' '\n' </proc/$pid/cmdline | flag --root-dir) && data=${given:-$data}
else
    # k3s and RKE2 blank their own arguments, which may contain a token. The unit still has the arguments.
    given=$(systemctl show --value -p ExecStart "$unit" | tr ' ' '\n' | flag '--data-dir|-d')
    [ -n "$given" ] || given=$(tr '\0' '\n' </proc/$pid/environ | flag 'K3S_DATA_DIR|RKE2_DATA_DIR')
    config=/etc/rancher/$distribution/config.yaml
    [ -n "$given" ] || given=$(sed -n "s/^data-dir: *[\"']*\([^\"' \r]*\).*/\1/p" $config $config.d/*.yaml 2>/dev/null | tail -n 1)
    data=${given:-$data}
    kubeconfig=$data/agent/kubelet.kubeconfig
fi
[ -r "$kubeconfig" ] || fail "$unit is running, but there is no $kubeconfig."

value() { sed -n "s/^[ -]*$1: *//p" "$kubeconfig" | head -n 1 | tr -d "\"'\r"; }
file=$(value certificate-authority)
trusted=$({ value certificate-authority-data | base64 -d; [ -z "$file" ] || (cd "${kubeconfig%/*}" && cat "$file"); } | tr -d ' \r\n')
ours=
for authority in $authorities; do
    case $trusted in *"$authority"*) ours=yes ;; esac
done
[ -n "$ours" ] || fail "It is a node of another cluster: $kubeconfig trusts another CA."

echo "distribution=$distribution"
# k3s runs from a folder that it unpacks, so it is the unit that names the program.
program=$(systemctl show --value -p ExecStart "$unit" | sed -n 's/^{ path=\([^ ]*\) .*/\1/p')
echo "program=$(command -v "$program")"
echo "kubeconfig=$kubeconfig"
echo "data=$data"
echo "unit=$unit"
