"""`python -m tfnodule.fit`, which is `tfnodule fit`."""

import sys

from tfnodule.__main__ import main

if __name__ == "__main__":
    main(["fit", *sys.argv[1:]])
