"""The exceptions and warnings that users meet."""


class InputError(ValueError):
    """Something that the user gave can't be used. The message names the cause and the remedy."""


class ConvergenceWarning(UserWarning):
    """A run ended before its checks passed, so its numbers can't be trusted."""
