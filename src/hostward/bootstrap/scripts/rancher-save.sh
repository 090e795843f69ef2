# Saves the host's own k3s or RKE2 files, as hard links. Their uninstall scripts also delete what came with the host's
# image: programs, image archives, settings and CNI plugins. Given: $distribution.
set -e
[ ! -d $kept ] || exit 0
rm -rf $kept.new
mkdir -m 700 $kept.new
for path in /etc/rancher /var/lib/rancher/"$distribution" /etc/cni /opt/cni/bin /var/lib/cni /var/lib/kubelet \
    /var/log/pods /var/log/containers /opt/rke2 /usr/local/share/"$distribution" \
    /usr/local/bin/"$distribution"* /opt/bin/"$distribution"* /usr/local/bin/kubectl /usr/local/bin/crictl /usr/local/bin/ctr \
    /etc/systemd/system/"$distribution"* /usr/local/lib/systemd/system/"$distribution"*; do
    [ -e "$path" ] || [ -L "$path" ] || continue
    copy=$kept.new/files$path
    mkdir -p "${copy%/*}"
    # Settings are copied, because an installer may write into them.
    case $path in
    /etc/* | *.sh | *.service | *.env) false ;;
    *) cp -axl "$path" "$copy" 2>/dev/null ;;
    esac || { rm -rf "$copy" && cp -ax "$path" "$copy"; }
    echo "$path" >>$kept.new/list
done
# The uninstall scripts also leave these folders behind, empty.
for path in /usr/local/lib/systemd/system /usr/local/lib/systemd /etc/cni/net.d /etc/cni /opt/cni; do
    [ -e $path ] || echo $path
done >$kept.new/absent
sync -f $kept.new
mv $kept.new $kept
