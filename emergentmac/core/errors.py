"""Errors that a user can act on. Each message is one line: the cause, then the fix."""


class UserError(Exception):
    """A failure that is shown without a traceback."""


class ConfigError(UserError):
    """A setting, or a mix of settings, is refused before any work starts."""


class ConformanceError(UserError):
    """A scenario, protocol or network breaks a promise of its interface."""


class DivergedError(UserError):
    """A loss stopped being finite."""
