"""Generate the road map of the shipped `city` scenario: a bent grid with some streets missing, cut by a river."""

from itertools import product
from pathlib import Path
from random import Random

COLUMNS, ROWS, BLOCK_M = 14, 10, 180
RIVER, BRIDGES = 6, (1, 5, 8)  # the river runs to the right of this column


def main() -> None:
    rng = Random(7)
    crossings = {}
    for i, j in product(range(COLUMNS), range(ROWS)):
        x, y = i * BLOCK_M + 120 * (i > RIVER) + 40 + rng.uniform(-35, 35), j * BLOCK_M + 40 + rng.uniform(-35, 35)
        crossings[i, j] = f"{round(x)} {round(y)}"
    lines = []
    for i, j in crossings:
        # Every north-south street is whole and every bridge row is too, so the map stays in one piece.
        if j + 1 < ROWS:
            lines.append((crossings[i, j], crossings[i, j + 1]))
        if i + 1 < COLUMNS and (j in BRIDGES or (i != RIVER and rng.random() < 0.7)):
            lines.append((crossings[i, j], crossings[i + 1, j]))
    text = "".join(f"LINESTRING ({a}, {b})\n" for a, b in lines)
    (Path(__file__).parent.parent / "scenarios" / "city.wkt").write_text(text)


if __name__ == "__main__":
    main()
