"""Settings for every test, doctests included."""

import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of designs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LDPSIM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
