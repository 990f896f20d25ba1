"""Measure one category afresh: `spark-submit jobs/rebuild_category.py IMAGES STORE CATEGORY [OPTION]...`"""

import sys

from imgattr_dist.cli.main import main

if __name__ == "__main__":
    if len(sys.argv) < 4:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    images, store, category, *options = sys.argv[1:]
    sys.exit(main(["extract", images, store, f"--category={category}", "--rebuild", *options]))
