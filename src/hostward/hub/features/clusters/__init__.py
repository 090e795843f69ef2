"""Clusters that the hub makes: their CA, first control plane, pod network and end. And any cluster's protection."""
