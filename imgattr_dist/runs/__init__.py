"""The run folder: saving and opening it, what it holds, and scoring with its model."""
