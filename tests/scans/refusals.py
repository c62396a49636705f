import pytest

from tests.scans.writers import BIRTH_DATE
from tfnodule.errors import InputError
from tfnodule.scans.read import read_scan


def assert_refused(path, *words, **options):
    """The error is one line that holds all the words, and nothing that names the patient."""
    with pytest.raises(InputError) as raised:
        read_scan(path, **options)
    message = str(raised.value)
    assert all(word in message for word in words), message
    assert not any(secret in message for secret in ("\n", "Roe", "Jane", BIRTH_DATE))


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])
