"""Recommending images from purchases: DCFA (Yu et al. 2018, "Aesthetic-based Clothing Recommendation") and rivals."""
