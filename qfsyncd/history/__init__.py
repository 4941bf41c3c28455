"""A campaign's saves and drafts, in one SQLite file."""
