"""Finding the images of a table that are most like a query."""
