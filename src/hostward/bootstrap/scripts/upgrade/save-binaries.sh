# Saves the node's current binaries and settings for a rollback. The copy is made once and atomically, so that a retry
# cannot save the first attempt's changes as the old state.
[ ! -d "$stage/old" ] || exit 0
set -e
rm -rf "$stage/keeping"
mkdir -p "$stage/keeping/bin" "$stage/keeping/config"
for name in kubeadm kubelet kubectl; do
    [ ! -e "$bin/$name" ] || ln "$bin/$name" "$stage/keeping/bin/" 2>/dev/null || cp -p "$bin/$name" "$stage/keeping/bin/"
done
for name in config.yaml instance-config.yaml kubeadm-flags.env; do
    [ ! -e "/var/lib/kubelet/$name" ] || cp -p "/var/lib/kubelet/$name" "$stage/keeping/config/"
done
flush "$stage"/keeping/*/* "$stage"/keeping/* 2>/dev/null || sync
mv "$stage/keeping" "$stage/old"
flush "$stage"
