"""What the generators share: a program, and small tools for choosing and spelling code."""

from dataclasses import dataclass

PRELUDE = "import math\nfrom math import inf, nan\n\nimport numpy as np\n\nimport terna\n\n\n"


@dataclass(frozen=True)
class Program:
    """The text of a module that defines `kernel`, and the arguments of some calls of it."""

    source: str
    calls: list[tuple]


def indented(lines):
    return ["    " + line for line in lines]


def block(head, lines):
    return [f"{head}:", *indented(lines or ["pass"])]


def function(name, parameters, body):
    return "\n".join(block(f"def {name}({', '.join(parameters)})", body)) + "\n"


class Writer:
    """A source of choices and of fresh names."""

    def __init__(self, rng):
        self.rng = rng
        self.names = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def weighted(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"
