"""The error that tallygram raises for a user's mistake."""


class TallygramError(ValueError):
    """Bad input or options. The message says what was found, where, and what to do."""
