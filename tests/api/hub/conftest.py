import pytest

from tests.support.owners import PlayedOwners


@pytest.fixture
async def owners(site):
    return await PlayedOwners(site).open()
