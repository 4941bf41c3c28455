"""The save contract, as pure functions."""
