"""Blocks and losses that plug-ins share."""
