"""Seeded damage to valid input. `FUZZ=50 ./dev test tests/fuzz` tries fifty times as much."""

import copy
import os
import random

EFFORT = int(os.environ.get("FUZZ", "1"))
# None of these is a path that leaves the workspace.
TEXTS = [
    "",
    " ",
    "x",
    "-1",
    "1e999",
    "nan",
    "a=b",
    "{",
    "{}",
    "[]",
    "'\"",
    "%s{0}",
    "é\u202e",
    "\ud800",
]
TEXTS += ["a/b", "a\nb", "x" * 300, "result:0000", "sha256:" + "0" * 64, "\0"]
VALUES = [*TEXTS, None, True, 0, -1, 1.5, 1e308, 10**30, [], {}, [None], ["x"], [[1]], {"x": {}}]


def rounds(count, seed=0):
    """A generator of random numbers for each round, so that one round can be run again alone."""
    return (random.Random(f"{seed}/{n}") for n in range(count * EFFORT))


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def mutated(rng, value, values=VALUES):
    """A copy in which a part or two is dropped, or has become something else."""
    value = copy.deepcopy(value)
    for _ in range(rng.choice((1, 1, 2))):
        if places := list(_places(value)):
            holder, key = rng.choice(places)
            if rng.random() < 0.2:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(rng.choice(values))
    return value


def spliced(rng, text, pieces):
    """The text, with a few stretches cut, doubled or replaced by a piece."""
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice((0, 0, 1, 3, 20))
        text = text[:start] + rng.choice([text[:0], text[start:end] * 2, *pieces]) + text[end:]
    return text
