# Runs the new binaries. A correct checksum shows neither that a file runs here, nor that it has the release's version.
has_version "$stage/kubeadm" version -o short || { echo "The new kubeadm does not run, or is not $version."; exit 1; }
has_version "$stage/kubelet" --version || { echo "The new kubelet does not run, or is not $version."; exit 1; }
