"""The long-running process: watching, scheduling and the socket."""
