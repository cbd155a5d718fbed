import gc
import os

import httpx
import httpx2
import pytest
import trustme
from hypothesis import HealthCheck, settings
from virtual_time import VirtualClock

from sse_inspector import _clock

pytest_plugins = ["pytester"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Everything here talks to loopback, and never through a proxy.
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]


def pytest_configure(config):
    config.addinivalue_line("markers", "virtual_time: timers and sleeps take no real time")


def pytest_collection_finish():
    gc.freeze()  # Or each collection would walk through the SDKs' thousands of classes.


@pytest.fixture(scope="session", autouse=True)
def few_certificates():
    """Each new client loads the trusted certificates, which otherwise takes 25 ms."""
    with trustme.CA().cert_pem.tempfile() as path, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", path)
        yield


@pytest.fixture(autouse=True)
def clock(request, monkeypatch):
    """The library's clock, in a test that is marked `virtual_time`."""
    if request.node.get_closest_marker("virtual_time") is None:
        return None
    clock = VirtualClock()
    monkeypatch.setattr(_clock, "now", clock.now)
    monkeypatch.setattr(_clock, "sleep", clock.sleep)
    return clock


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request, clock):
    return request.param if clock is None else clock.backend(request.param)


@pytest.fixture(params=[httpx, httpx2], ids=["httpx", "httpx2"])
def http(request):
    """Each of the two HTTP libraries."""
    return request.param
