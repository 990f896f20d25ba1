"""Run the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

from benchmarks.common import DATA

runnable = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef main(" in path.read_text())
if unknown := set(sys.argv[1:]) - set(runnable):
    sys.exit(f"there is no benchmark {unknown.pop()!r}; there are: {', '.join(runnable)}")
if not DATA.is_dir():
    sys.exit(f"the public data sets are not in {DATA}: see docs/benchmarks.md")
failed = [
    name for name in sys.argv[1:] or runnable if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode
]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
