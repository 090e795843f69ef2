"""When a user's hosts may be counted again. A new host changes every user's counts, and each count is a write."""

from hostward.api.meta import Key
from hostward.base.limiters import TokenBucket

_APART = 0.5
_WATCHED_FOR = 30.0
"""Seconds after a change in which someone may be waiting for it, and its user does not queue with the others."""


class Pace:
    def __init__(self) -> None:
        self._all = TokenBucket(per_second=10, burst=50)
        self._changed_at: dict[Key, float] = {}
        self._counted_at: dict[Key, float] = {}
        self._due: dict[Key, float] = {}

    def changed(self, user: Key, now: float) -> None:
        self._changed_at[user] = self._counted_at[user] = now
        self._due.pop(user, None)

    def wait(self, user: Key, now: float) -> float:
        """Seconds until its turn, or 0 if it is to be counted now."""
        if user not in self._due:
            watched = user in self._changed_at and now < self._changed_at[user] + _WATCHED_FOR
            turn = now if watched else now + self._all.reserve(now)
            self._due[user] = max(turn, self._counted_at.get(user, now - _APART) + _APART)
        if self._due[user] > now:
            return self._due[user] - now
        del self._due[user]
        self._counted_at[user] = now
        return 0

    def forget(self, user: Key) -> None:
        for times in (self._changed_at, self._counted_at, self._due):
            times.pop(user, None)
