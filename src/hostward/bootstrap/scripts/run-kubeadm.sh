# Prepares for `kubeadm init` or `kubeadm join`, whose command line is appended to this file.
# Given: $config, $discovery, $names_socket.
forget_proxy
trap 'rm -f $discovery $config' EXIT
# kubeadm refuses to choose between runtimes.
if [ -z "$names_socket" ] && [ "$(cri_sockets | wc -l)" -gt 1 ]; then
    sed -i "s|^nodeRegistration:\$|&\n  criSocket: $(cri_sockets | head -n 1)|" $config || exit
fi
