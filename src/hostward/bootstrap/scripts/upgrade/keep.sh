# Made once, and whole or not at all, so that a second try cannot keep the first one's changes as "old".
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
