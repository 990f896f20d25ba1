"""From training rows to one model: scale, fit each candidate, choose."""
