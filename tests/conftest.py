import importlib.util
import itertools
import sys
import textwrap

import pytest

numbers = itertools.count()


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Saves text, or bytes, as a new file and imports it."""

    def load(content):
        path = tmp_path / f"module{next(numbers)}.py"
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        loaded = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, loaded)
        spec.loader.exec_module(loaded)
        return loaded

    return load
