"""scripts/check_folders.py on a small tree, in which each test plants one violation."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "scripts/check_folders.py"
TIDY_TREE = {
    "kernels/CMakeLists.txt": "set(folder_order abi)",
    "kernels/abi/pages.h": "",
    "model/CMakeLists.txt": "set(folder_order io  # not (yet) hub\n    chat/jinja chat)",
    "model/io/file.h": "#include <string>",
    "model/io/file.cpp": '#include "model/io/file.h"',
    "model/io/json.h": '#include "model/io/file.h"',
    "model/io/text.h": '#include "model/io/json.h"',
    "model/chat/jinja/value.h": '#include "model/io/json.h"',
    "model/chat/template.h": '#include "model/chat/jinja/value.h"',
    "pipe/CMakeLists.txt": "set(folder_order api)",
    "pipe/api/task.h": '#include "model/chat/template.h"',
    "daemon/CMakeLists.txt": "set(folder_order cli)",
    "daemon/cli/commands.h": "",
    "daemon/main.cpp": '#include "daemon/cli/commands.h"',
}


@pytest.fixture
def check(tmp_path):
    """Runs the check on the tidy tree with some files changed, and returns its complaints."""

    def run(changes):
        for name, content in (TIDY_TREE | changes).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        done = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True)
        assert done.returncode == (1 if done.stderr else 0)
        return done.stderr.splitlines()

    return run


def test_a_tidy_tree_passes(check):
    assert check({}) == []


@pytest.mark.parametrize(
    "name", ['"model/chat/template.h"', "<model/chat/template.h>", '"../template.h"']
)
def test_an_include_of_a_higher_folder_fails(check, name):
    assert check({"model/chat/jinja/lexer.cpp": f"#include {name}"}) == [
        "model/chat/jinja/lexer.cpp includes model/chat/template.h, which is in a higher folder."
    ]


def test_a_circle_fails_even_if_it_passes_through_a_cpp_file(check):
    (complaint,) = check({"model/io/file.cpp": '#include "model/io/text.h"'})
    assert "in a circle" in complaint
    for user, used in [("file", "text"), ("text", "json"), ("json", "file")]:
        assert f"model/io/{user} -> model/io/{used}" in complaint


def test_every_circle_is_reported(check):
    pairs = ["ab", "ba", "cd", "dc"]
    assert len(check({f"pipe/api/{a}.h": f'#include "pipe/api/{b}.h"' for a, b in pairs})) == 2


@pytest.mark.parametrize("folder", ["model/hub", "model/io/more"])
def test_a_subfolder_that_is_not_in_the_order_fails(check, folder):
    assert check({f"{folder}/new.h": ""}) == [
        f"{folder}/ is missing from set(folder_order ...) in model/CMakeLists.txt."
    ]


def test_a_top_level_folder_without_an_order_fails(check):
    assert check({"pipe/CMakeLists.txt": "# set(folder_order api)"}) == [
        "pipe/api/ is missing from set(folder_order ...) in pipe/CMakeLists.txt."
    ]


@pytest.mark.parametrize("name", ["kernels/loose.cl", "pipe/main.cpp", "daemon/loose.h"])
def test_a_loose_source_file_fails(check, name):
    (complaint,) = check({name: ""})
    assert complaint.startswith(f"{name} lies loose")
