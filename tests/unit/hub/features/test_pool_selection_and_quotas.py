"""Which hosts a pool takes and gives back, and how quotas are counted."""

from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.meta import ObjectMeta
from hostward.api.pools import HostGrant, HostGrantSpec, HostGrantStatus, HostPoolSpec, Tally
from hostward.api.selectors import parse_selector
from hostward.base.errors import InputError
from hostward.base.sizes import format_size, parse_size
from hostward.hub.features.pools import limits, selection
from tests.support.objects import CLAIMED, NOW, POOL, host

racks = st.lists(st.sampled_from("abcd"), max_size=20)


def fleet(places, **spec):
    return [host(f"h{number}", labels={"rack": rack}, **spec) for number, rack in enumerate(places)]


def grant(most, selector="", version=1, tally=None):
    spec = HostGrantSpec(namespace="team", max_hosts=most, selector=parse_selector(selector))
    return HostGrant(metadata=ObjectMeta(resource_version=str(version)), spec=spec, status=HostGrantStatus(tally=tally))


def at(stored_host, version, generation):
    return replace(
        stored_host, metadata=replace(stored_host.metadata, resource_version=str(version), generation=generation)
    )


@given(racks, racks)
def test_each_host_comes_from_a_rack_that_has_the_fewest_of_those_with_free_hosts(free, had):
    counts, left = Counter(had), Counter(free)
    for chosen in selection.best_first([host("unlabelled"), *fleet(free)], "rack", fleet(had)):
        if chosen.name == "unlabelled":
            assert not +left
        else:
            rack = chosen.labels["rack"]
            assert counts[rack] == min(counts[each] for each in +left)
            counts[rack] += 1
            left[rack] -= 1
    assert not +left


@given(racks, racks, st.integers(-1, 25))
def test_only_idle_hosts_go_back_the_useless_first_and_then_from_the_fullest_rack(idle, busy, count):
    held = [*fleet(idle, pool=POOL), *(host(f"b{n}", labels={"rack": rack}, **CLAIMED) for n, rack in enumerate(busy))]
    offline = host("offline", online=False, pool=POOL, labels={"rack": "z"})
    going = selection.surplus([*held, offline], HostPoolSpec(spread_by="rack"), count)
    assert (len(going), going[:1]) == (max(0, min(count, len(idle) + 1)), [offline] * (count > 0))
    counts, left = Counter(idle + busy), Counter(idle)
    for rack in (each.labels["rack"] for each in going[1:]):
        assert counts[rack] == max(counts[each] for each in +left)
        counts[rack] -= 1
        left[rack] -= 1
    assert all(each.idle for each in going)


def test_every_limit_that_covers_a_host_counts_it():
    quotas = [limits.limit_of(each, [], {}.get, NOW) for each in (grant(3), grant(1, "rack=a"))]
    assert [each.labels["rack"] for each in limits.admit(fleet("aaabbb"), quotas, 10)] == list("abb")


_MOVES = st.tuples(
    st.sampled_from(["see", "reserve", "claim", "die", "tidy", "give back"]), st.integers(0, 2), st.integers(0, 5)
)


@given(st.lists(_MOVES, min_size=40, max_size=120))
def test_a_quota_holds_whatever_hubs_with_stale_caches_do_in_whatever_order(moves):
    """Three hubs each see the Hosts as they were at some time, and the grant as it is: the worse of the two orders."""
    version, quota = 1, grant(2)
    history = [(version, {each.name: at(each, 1, 1) for each in fleet("aaaaaa")})]
    seen, in_flight = [0, 0, 0], [[], [], []]
    for move, hub, number in moves:
        version += 1
        (cache_version, cache), (_, store), name = history[seen[hub]], history[-1], f"h{number}"
        may_count = cache_version >= int(limits.version_needed(quota))
        changed = None
        if move == "see":
            seen[hub] = min(seen[hub] + 1 + number, len(history) - 1)
        elif move == "reserve" and may_count and not cache[name].spec.pool:
            limit = limits.limit_of(quota, [each for each in cache.values() if each.spec.pool], cache.get, NOW)
            if batch := limits.admit([cache[name]], [limit], 1):
                quota = grant(2, version=version, tally=limit.tally_with(batch, NOW))
                in_flight[hub] += batch
        elif move == "claim" and in_flight[hub]:
            wanted = in_flight[hub].pop(number % len(in_flight[hub]))
            changed = host(wanted.name, pool=POOL) if store[wanted.name] == wanted else None
        elif move == "die":
            in_flight[hub] = []
        elif move == "tidy":
            quota = grant(2, version=version, tally=limits.pruned_tally(quota, cache.get, NOW))
        elif move == "give back" and store[name].spec.pool:
            changed = host(name)
        if changed:
            changed = at(changed, version, store[changed.name].metadata.generation + 1)
            history.append((version, store | {changed.name: changed}))
        assert sum(bool(each.spec.pool) for each in history[-1][1].values()) <= 2


def test_a_reservation_lapses_and_a_restored_tally_is_not_waited_for():
    stored_host = at(host(), 1, 1)
    reserved = grant(1, tally=limits.limit_of(grant(1), [], {}.get, NOW).tally_with([stored_host], NOW))
    assert limits.limit_of(reserved, [], {"h": stored_host}.get, NOW + timedelta(minutes=2)).counted == {"h"}
    assert limits.limit_of(reserved, [], {"h": stored_host}.get, NOW + limits.RESERVATION_LIFETIME).counted == set()
    assert limits.version_needed(grant(1, version=5, tally=Tally(hosts_version="900"))) == "0"


@pytest.mark.parametrize(("text", "size"), [("0", 0), ("2k", 2000), ("500G", 5 * 10**11), ("1.5Ti", 3 * 2**39)])
def test_sizes_are_read_as_kubernetes_reads_them(text, size):
    assert parse_size(text) == size
    with pytest.raises(InputError, match="Write it as 15Gi"):
        parse_size(f"{text}B")


@given(st.integers(0, 2**50))
def test_a_host_meets_a_requirement_that_is_copied_from_its_size(size):
    assert parse_size(format_size(size)) <= size
