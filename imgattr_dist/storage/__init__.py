"""Objects in a folder or a bucket, and the table kept in them."""
