"""The outcome of a run, and the folder that stores it."""
