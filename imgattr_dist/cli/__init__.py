"""Arguments, progress, messages and exit codes. Workflows are imported as a command runs, so `--help` is instant."""
