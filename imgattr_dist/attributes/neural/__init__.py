"""Pretrained models: where they come from and how they run. Heavy libraries are imported on first use."""
