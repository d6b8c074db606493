"""The package's exceptions."""


class CompileError(TypeError):
    """A function, or an argument of it, is outside what Terna compiles.

    The message shows the line at fault and says what to write instead.
    """

    __module__ = "terna"


class ExpressionError(ValueError):
    """An expression has bad syntax or types, or the assumptions contradict each other."""

    __module__ = "terna"
