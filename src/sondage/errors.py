"""The exceptions that users see."""


class SondageError(Exception):
    """A failure that sondage can explain, so the command line shows it without a traceback."""


class InputError(SondageError, ValueError):
    """Bad input. The message names the value and the remedy."""
