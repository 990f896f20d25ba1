"""The attribute families."""
