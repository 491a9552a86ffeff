"""Measurements of image sets."""
