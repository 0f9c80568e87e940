import pytest

from tests.support.cloud import open_cloud


@pytest.fixture
async def cloud():
    async with open_cloud() as cloud:
        yield cloud


@pytest.fixture
async def alice(cloud):
    return await cloud.person("Alice Adams")


@pytest.fixture
async def bob(cloud):
    return await cloud.person("Bob Brown")
