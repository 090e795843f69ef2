# Installs the staged programs, and restarts the kubelet.
for name in $programs; do place "$stage/$name" "$bin/$name"; done
restart_kubelet
