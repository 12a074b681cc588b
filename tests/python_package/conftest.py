import os

import pytest

from python_package import FOLDER


@pytest.fixture(autouse=True, scope="module")
def environment(tmp_path_factory):
    """Child processes find the package too, and nothing goes into the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(FOLDER), prepend=os.pathsep)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
