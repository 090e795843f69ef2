#!/bin/sh
# Runs when containerd has started. The large archives are fetched once for each store.
set -eu
ctr --namespace k8s.io images import /usr/lib/lab/images.tar
for url in $(cat /usr/lib/lab/wanted-images 2>/dev/null); do
    mark=/var/lib/containerd/lab-${url##*/}.loaded
    [ -e "$mark" ] || { curl -fsS "$url" | ctr --namespace k8s.io images import - && : >"$mark"; }
done
