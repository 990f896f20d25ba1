"""From a file that a person saved to typed Arrow columns, and CSV files out."""
