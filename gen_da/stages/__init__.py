"""One function per command, from typed settings to a folder."""
