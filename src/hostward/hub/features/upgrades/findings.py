"""The two sorts of thing that a check can find."""

from hostward.api.upgrades import Finding


def stop(reason: str, message: str) -> Finding:
    return Finding(reason=reason, message=message, stops=True)


def warn(reason: str, message: str) -> Finding:
    return Finding(reason=reason, message=message, stops=False)
