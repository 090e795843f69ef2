# The folder in which rancher-save.sh saves the host's own k3s or RKE2 files.
kept=/var/lib/hostward-kept
