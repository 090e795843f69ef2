"""The health port: liveness, readiness and metrics."""
