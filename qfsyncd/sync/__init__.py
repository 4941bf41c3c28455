"""One module per use case. The commands, the daemon and the page all call these."""
