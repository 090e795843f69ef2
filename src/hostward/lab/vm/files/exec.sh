#!/bin/sh
# Serves `hostward lab exec`: one SSH connection on a serial port, which no firewall rule or unplugged cable affects.
set -eu
mkdir -p -Z /run/sshd
# The port can be opened only once, so input and output share one descriptor.
exec /usr/sbin/sshd -i -f /usr/lib/lab/sshd_config <>/dev/virtio-ports/lab-exec >&0
