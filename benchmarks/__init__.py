"""qfsyncd beside git, restic, rclone and Syncthing. docs/benchmarks.md has the method."""
