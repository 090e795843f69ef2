# Hides the host's proxy from kubeadm, by a wrapper of that name that comes first on the PATH. The bootstrap data's
# other commands keep the proxy, for their downloads.
if env | grep -qi '^[a-z0-9_]*_proxy='; then
    mkdir -p /etc/kubernetes/hostward-bin || exit
    printf '#!/bin/sh\n%s\nforget_proxy\nPATH=$(echo "$PATH" | sed "s,/etc/kubernetes/hostward-bin:,,g") exec kubeadm "$@"\n' \
        "$common" >/etc/kubernetes/hostward-bin/kubeadm && chmod 755 /etc/kubernetes/hostward-bin/kubeadm || exit
    PATH=/etc/kubernetes/hostward-bin:$PATH
fi
