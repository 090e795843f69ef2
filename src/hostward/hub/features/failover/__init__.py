"""Keeps a cluster's API reachable when a control plane fails: its servers, its nodes' proxies and its virtual IP."""
