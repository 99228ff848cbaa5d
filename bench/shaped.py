"""Documents of other shapes than the articles, which fit the stages of articles.yaml."""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path

dice = random.Random(1)


def words(letters: str, count: int) -> str:
    return " ".join("".join(dice.choices(letters, k=dice.randint(2, 9))) for _ in range(count))


def nested(depth: int) -> object:
    return {"n": dice.randrange(1000), "in": nested(depth - 1)} if depth else words(LATIN, 3)


LATIN = "abcdefghijklmnopqrstuvwxyz"
SHAPES: dict[str, Callable[[], dict[str, object]]] = {
    "small": dict,
    "large": lambda: {"body": words(LATIN, 15_000) * 100},
    "wide": lambda: {f"field{it}": words(LATIN, 1) if it % 2 else it for it in range(500)},
    "deep": lambda: {"body": nested(50)},
    "escapes": lambda: {"body": words('abc"\\\n\t\x01', 100)},
    "non-latin": lambda: {"body": words("水流れ堰водаплотинаماء", 60)},
    "spaces": lambda: {"body": words(LATIN, 150)},
}


def write(
    path: Path, shape: str, count: int = sys.maxsize, undated: bool = False, size: int = 50_000_000
) -> None:
    """Stops after `count` documents or `size` bytes. Every other `undated` one is rejected."""
    extras = [SHAPES[shape]() for _ in range(2 if shape == "large" else 200)]
    separators = (", ", ": ") if shape == "spaces" else (",", ":")
    with path.open("wb") as out:
        for at in range(count):
            if out.tell() >= size:
                break
            day = "soon" if undated and at % 2 else f"{at % 28 + 1:02}/01/2026 10:{at % 60:02}"
            fields = {"lang": "xx" if at % 20 == 2 else "en", "title": f"t{at}", "internal": 1}
            fields |= {"url": f"https://h.org/{at}", "published": day}
            document = fields | extras[at % len(extras)]
            out.write(json.dumps(document, ensure_ascii=False, separators=separators).encode())
            out.write(b"\n")
