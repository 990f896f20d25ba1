"""The scheduled job: `spark-submit jobs/scheduled.py JOB.toml`, or the same with `python`."""

import sys

from imgattr_dist.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
