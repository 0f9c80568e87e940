"""The limits on opening one file. docs/files.md states them."""

SECONDS = 60
MEMORY_MB = 1500
UNPACKED_MB = 500
MOST_CELLS = 500_000  # about what anydoc's limit of two million XML nodes comes to
MOST_CHARACTERS = 5_000_000
MOST_PAGES = 2000
MEGAPIXELS = 250
LONGEST_SIDE = 2000  # pixels, of a fitted image
LARGEST_IMAGE = 1_000_000  # bytes, of a fitted image
