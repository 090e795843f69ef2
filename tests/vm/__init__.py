"""Tests on QEMU virtual machines. This is a package so that the shared lab stops when its tests are over."""
