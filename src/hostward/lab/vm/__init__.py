"""Lab hosts that are QEMU virtual machines, with a kernel, a disk and a firewall of their own."""
