"""Runs the embedded store: a real etcd and kube-apiserver that the hub starts for itself."""

from hostward.install.store.embedded import EmbeddedStore, embedded_store

__all__ = ["EmbeddedStore", "embedded_store"]
