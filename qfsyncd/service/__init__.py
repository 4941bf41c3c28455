"""Running at login, under systemd or launchd."""
