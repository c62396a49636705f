import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    if "TFNODULE_TEST_DATA" not in os.environ:
        pytest.skip("TFNODULE_TEST_DATA does not name a folder of real LIDC-IDRI and LUNA16 data")
    return Path(os.environ["TFNODULE_TEST_DATA"])
