"""Checks that the subfolders of each top-level folder form a one-way order.

A top-level folder's CMakeLists.txt lists its subfolders, lowest first, in a command such as
`set(folder_order io chat/jinja chat)`. A file may include files of its own subfolder and of lower
ones. Within a subfolder, modules (a header and its .cpp file) must not include each other in a
circle.
"""

import argparse
import graphlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

TOP_FOLDERS = ["kernels", "model", "pipe", "daemon"]
SOURCE_SUFFIXES = {".h", ".cpp", ".cl"}
ALLOWED_LOOSE_FILES = {Path("daemon/main.cpp")}

# Maps each source file to the files that it includes. Paths are relative to the repository.
Includes = dict[Path, list[Path]]


def read_includes(root: Path, top: str) -> Includes:
    def included(source: Path) -> Iterator[Path]:
        text = (root / source).read_text(encoding="utf-8-sig")
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            beside = Path(os.path.normpath(source.parent / name))
            yield beside if (root / beside).is_file() else Path(name)

    files = sorted(path.relative_to(root) for path in (root / top).rglob("*"))
    return {file: list(included(file)) for file in files if file.suffix in SOURCE_SUFFIXES}


def read_order(root: Path, top: str) -> list[Path]:
    text = re.sub(r"#.*", "", (root / top / "CMakeLists.txt").read_text(encoding="utf-8-sig"))
    command = re.search(r"\bset\(folder_order\s([^)]*)\)", text)
    return [Path(top, name) for name in command[1].split()] if command else []


def misplaced_files(top: str, order: list[Path], includes: Includes) -> Iterator[str]:
    for source in includes:
        if source.parent == Path(top) and source not in ALLOWED_LOOSE_FILES:
            yield f"{source} lies loose in {top}/. Move it into a subfolder."
    for folder in sorted({source.parent for source in includes} - {Path(top), *order}):
        yield f"{folder}/ is missing from set(folder_order ...) in {top}/CMakeLists.txt."


def upward_includes(order: list[Path], includes: Includes) -> Iterator[str]:
    for source, headers in includes.items():
        if source.parent not in order:
            continue
        higher = order[order.index(source.parent) + 1 :]
        for header in headers:
            if header.parent in higher:
                yield f"{source} includes {header}, which is in a higher folder."


def circles(includes: Includes) -> Iterator[str]:
    users: dict[Path, list[Path]] = {}
    for source, headers in includes.items():
        user = source.with_suffix("")
        for module in {header.with_suffix("") for header in headers} - {user}:
            users.setdefault(module, []).append(user)
    while True:
        try:
            graphlib.TopologicalSorter(users).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1]
            yield f"These modules include each other in a circle: {' -> '.join(map(str, circle))}."
            del users[circle[0]]  # Breaking this circle lets the next search find another.


def violations(root: Path) -> Iterator[str]:
    for top in TOP_FOLDERS:
        order, includes = read_order(root, top), read_includes(root, top)
        yield from misplaced_files(top, order, includes)
        yield from upward_includes(order, includes)
        yield from circles(includes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, nargs="?", default=Path(__file__).resolve().parents[1])
    found = list(violations(parser.parse_args().root))
    raise SystemExit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
