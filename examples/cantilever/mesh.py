"""Write a tapered beam's bricks to mesh.inp, and the load on its tip to load.inp."""

import sys
from itertools import product
from pathlib import Path

WIDTH, FORCE = 30.0, 1000.0

length, root_height, tip_height = map(float, sys.argv[1:4])
along, across, element = int(sys.argv[4]), int(sys.argv[5]), sys.argv[6]
section = list(product(range(across + 1), repeat=2))


def node(i, j, k):
    return 1 + k + (across + 1) * (j + (across + 1) * i)


lines = ["*NODE"]
for i, (j, k) in product(range(along + 1), section):
    height = root_height + (tip_height - root_height) * i / along
    x, y, z = length * i / along, WIDTH * (j / across - 0.5), height * (k / across - 0.5)
    lines.append(f"{node(i, j, k)}, {x:.9f}, {y:.9f}, {z:.9f}")
lines.append(f"*ELEMENT, TYPE={element}, ELSET=BEAM")
for number, (i, j, k) in enumerate(product(range(along), range(across), range(across)), 1):
    corners = [node(i + a, j + b, k + c) for c in (0, 1) for a, b in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    lines.append(", ".join(map(str, [number, *corners])))
lines += ["*NSET, NSET=ROOT", *(str(node(0, j, k)) for j, k in section)]
lines += ["*NSET, NSET=MIDDLE", str(node(along, across // 2, across // 2))]
Path("mesh.inp").write_text("\n".join(lines) + "\n")
loads = [f"{node(along, j, k)}, 3, {FORCE / len(section):.9f}" for j, k in section]
Path("load.inp").write_text("\n".join(["*CLOAD", *loads]) + "\n")
