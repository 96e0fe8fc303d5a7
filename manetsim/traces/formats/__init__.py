"""The trace formats, a file each."""
