"""From a listing of images to a committed snapshot."""
