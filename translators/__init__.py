"""The built-in translators, one file per method."""
