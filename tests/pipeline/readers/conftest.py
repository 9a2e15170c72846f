import pytest

from afterturn.pipeline.readers import read


@pytest.fixture
def reading(tmp_path):
    """Saves text or bytes under a name, and reads it."""

    def save_and_read(content, name="lessons", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return save_and_read


@pytest.fixture
def lessons(reading):
    """The values of each lesson, from a file that must have no bad row."""

    def values(*args, **options):
        found = reading(*args, **options)
        assert found.problems == []
        return [tuple(row.lesson.values()) for row in found.rows]

    return values
