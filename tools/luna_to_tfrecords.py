"""Converts LUNA16 to TFRecords. It takes the arguments of `tfnodule convert luna16`."""

import sys

from tfnodule.__main__ import main

if __name__ == "__main__":
    main(["convert", "luna16", *sys.argv[1:]])
