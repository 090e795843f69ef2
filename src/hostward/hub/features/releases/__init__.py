"""KubernetesReleases, which say where hosts download each version's programs."""
