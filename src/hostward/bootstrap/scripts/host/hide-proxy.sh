# The data's commands keep the host's proxy, for their downloads. Their kubeadm must not see it, so a program of that name
# comes first on the PATH, and calls the real one without it.
if env | grep -qi '^[a-z0-9_]*_proxy='; then
    mkdir -p /etc/kubernetes/hostward-bin || exit
    printf '#!/bin/sh\n%s\nforget_proxy\nPATH=$(echo "$PATH" | sed "s,/etc/kubernetes/hostward-bin:,,g") exec kubeadm "$@"\n' \
        "$common" >/etc/kubernetes/hostward-bin/kubeadm && chmod 755 /etc/kubernetes/hostward-bin/kubeadm || exit
    PATH=/etc/kubernetes/hostward-bin:$PATH
fi
