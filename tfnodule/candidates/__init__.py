"""From a finder's probability map to ranked candidates and their cubes."""
