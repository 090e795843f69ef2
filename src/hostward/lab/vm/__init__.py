"""Runs lab hosts as QEMU virtual machines, each with a kernel, a disk and a firewall of its own."""
