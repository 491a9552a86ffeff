"""Small domain pairs that need no download."""
