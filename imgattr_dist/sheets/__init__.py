"""Sheets as people save them: reading cells, numbers and image keys, and writing CSV safely."""
