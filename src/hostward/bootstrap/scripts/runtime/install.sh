# Follows files.sh, in the same shell. Installs the runtime and the CNI plugins that were downloaded. Given: $version, $repository.
unpack() {
    rm -rf $home/unpacked && mkdir $home/unpacked && tar -xzf "$1" -C $home/unpacked --no-same-owner
    for file in "$home/unpacked/$2"/*; do
        [ ! -f "$file" ] || [ -z "$(find "$file" -perm -100)" ] || put "$3/${file##*/}" 755 <"$file"
    done
    rm -rf $home/unpacked
}

[ ! -f $home/cni-plugins.tgz ] || unpack $home/cni-plugins.tgz . "$(cni_folder)"
if [ -f $home/containerd.tgz ]; then
    [ -e $home/own-runtime ] || { : >$home/own-runtime && flush $home; }
    unpack $home/containerd.tgz bin /usr/local/bin
    relabel /usr/local/sbin/runc
    /usr/local/bin/containerd --version || { echo "This build of containerd does not run on this host."; exit 1; }
    pause=$(kubeadm config images list --kubernetes-version "$version" ${repository:+--image-repository "$repository"} \
        2>/dev/null | grep /pause:) || pause=
    # A host that is itself a container may not lower a process's OOM score, and every pod would fail on that.
    restricted=false score=-999
    sh -c 'echo -999 >/proc/self/oom_score_adj' 2>/dev/null || restricted=true score=0
    put /etc/containerd/config.toml 644 <<END
# Written by Hostward. Version 2 is read by containerd 1 and 2 alike.
version = 2

[plugins."io.containerd.grpc.v1.cri"]
${pause:+sandbox_image = \"$pause\"}
restrict_oom_score_adj = $restricted
# Without this, a power cut soon after a pull leaves an image of empty files that counts as whole.
image_pull_with_sync_fs = true

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
END
    put /etc/systemd/system/containerd.service 644 <<END
[Unit]
Description=containerd, installed by Hostward
After=network.target local-fs.target dbus.service

[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
Restart=always
RestartSec=5
LimitNOFILE=1048576
TasksMax=infinity
OOMScoreAdjust=$score

[Install]
WantedBy=multi-user.target
END
    [ -e $home/had-store ] || [ -e $home/own-store ] ||
        if [ -n "$(ls -A /var/lib/containerd 2>/dev/null | grep -vx lost+found)" ]; then : >$home/had-store; else : >$home/own-store; fi
    for folder in /var/lib/containerd /opt/containerd/bin /opt/containerd/lib /etc/cni/net.d; do make_folder $folder; done
    systemctl daemon-reload
    systemctl enable --now containerd.service
fi
rm -f $home/*.tgz
