"""Converts KDSB to TFRecords. It takes the arguments of `tfnodule convert kdsb`."""

import sys

from tfnodule.__main__ import main

if __name__ == "__main__":
    main(["convert", "kdsb", *sys.argv[1:]])
