"""The failures that end a command with one message and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

TOO_LARGE = "Lower batch= or size= to train, tile= to translate, or resolution= for either."


class InputError(Exception):
    """The input or the settings are wrong (exit status 2). The message names the file or key."""


class RunError(Exception):
    """Sound work could not be finished (exit status 1). The message says what was kept."""


def unknown(what: str, given: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = sorted(known)
    nearest = get_close_matches(given.lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {what} '{given}'.{hint} Known: {', '.join(names) or 'none'}.")
