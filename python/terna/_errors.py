"""The package's exceptions."""


class CompileError(TypeError):
    """A function, or an argument of it, is outside what Terna compiles.

    The message shows the line at fault and says what to write instead.
    """

    __module__ = "terna"
