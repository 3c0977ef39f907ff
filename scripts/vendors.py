"""Compiles the hot GPU kernels for NVIDIA, AMD and Intel, without any of their GPUs.

Usage: python3 -m scripts.vendors [--target NAME]... [FORMAT...], after scripts/test. It needs the
packages in scripts/vendor-packages.txt, and `ptxas` from NVIDIA's toolkit. It fails if a kernel
spills registers, or if a quantised product lacks the packed or matrix instruction of its target.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SOURCE_TOOL = Path(__file__).resolve().parents[1] / "build/coild_kernel_source"
FLOAT_FORMATS = ("f32", "f16", "bf16")
CLANG = ("clang-19", "-x", "cl", "-cl-std=CL1.2", "-O3", "-w", "-S")


@dataclass
class Kernel:
    name: str
    code: str
    registers: int
    spilled_bytes: int


def call(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        sys.exit(f"The compiler's report has nothing like {pattern}.")
    return int(found[1])


def sections(pattern: str, text: str) -> dict[str, str]:
    """The text after each match, by the kernel that the match names."""
    parts = re.split(pattern, text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def for_nvidia(source: Path, options: list[str], chip: str) -> Iterator[Kernel]:
    ptx = source.with_suffix(".ptx")
    front_end = (
        "-target-feature",
        "+ptx80",
        "-mlink-builtin-bitcode",
        "/usr/lib/clc/nvptx64--nvidiacl.bc",
    )
    passed_on = [word for option in front_end for word in ("-Xclang", option)]
    call(
        *CLANG,
        "-target",
        "nvptx64--nvidiacl",
        f"-march={chip}",
        *passed_on,
        *options,
        source,
        "-o",
        ptx,
    )
    report = call(
        "ptxas",
        f"-arch={chip}",
        "-v",
        "--maxrregcount=128",
        ptx,
        "-o",
        source.with_suffix(".cubin"),
    )
    reports = sections(r"Compiling entry function 'step_(\w+)'", report)
    for name, code in sections(r"\.entry step_(\w+)", ptx.read_text()).items():
        registers = number(r"Used (\d+) registers", reports[name])
        yield Kernel(name, code, registers, number(r"(\d+) bytes spill stores", reports[name]))


def for_amd(source: Path, options: list[str], chip: str) -> Iterator[Kernel]:
    assembly = source.with_suffix(".s")
    # Debian 12's libraries are older than gfx11, and differ between chips only in one number.
    folder = shutil.copytree("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode", source.parent / "bitcode")
    shutil.copy(folder / "oclc_isa_version_1030.bc", folder / "oclc_isa_version_1100.bc")
    libraries = f"--rocm-device-lib-path={folder}"
    target = ("-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-mcode-object-version=4")
    call(*CLANG, *target, libraries, *options, source, "-o", assembly)
    for name, code in sections(r"^step_(\w+):", assembly.read_text()).items():
        yield Kernel(
            name, code, number(r"; NumVgprs: (\d+)", code), number(r"; ScratchSize: (\d+)", code)
        )


def for_intel(source: Path, options: list[str], chip: str) -> Iterator[Kernel]:
    dump = ("env", "IGC_ShaderDumpEnable=1", f"IGC_DumpToCustomDir={source.parent}")
    joined = " ".join([*options, "-w", "-cl-std=CL3.0", "-cl-intel-256-GRF-per-thread"])
    call(
        *dump,
        "ocloc",
        "-device",
        chip,
        "-file",
        source,
        "-out_dir",
        source.parent,
        "-options",
        joined,
    )
    for file in sorted(source.parent.glob("*.asm"), key=lambda file: file.name[-8:]):
        for name, code in sections(r"^//\.kernel step_(\w+)", file.read_text()).items():
            spilled = number(r"spill size (\d+)", code) if "spill size" in code else 0
            yield Kernel(name, code, number(r"numGRF=(\d+)", code), spilled)


@dataclass
class Target:
    compile: Callable[[Path, list[str], str], Iterator[Kernel]]
    features: tuple[int, int, int]  # SHUFFLES, DOTS and MATRIX_UNIT in kernels/lib/vendors.cl.
    packed: str
    matrix: str


TARGETS = {
    "sm_90": Target(for_nvidia, (2, 2, 2), "dp4a", "mma.sync"),
    "gfx1030": Target(for_amd, (3, 3, 0), "v_dot4", "v_dot4"),
    "gfx1100": Target(for_amd, (3, 3, 3), "v_dot4", "v_wmma"),
    "dg2": Target(for_intel, (1, 4, 4), "dp4a", "dpas"),
}


def check(chip: str, text: str) -> list[tuple[str, bool]]:
    """A line for each kernel, and whether that is sound."""
    target = TARGETS[chip]
    options = re.findall(r"-D\S+|-cl-fp32\S+", text.partition("\n")[0])
    names = ("SHUFFLES", "DOTS", "MATRIX_UNIT")
    options += [f"-D{name}={value}" for name, value in zip(names, target.features, strict=True)]
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "kernels.cl"
        source.write_text(text)
        for kernel in target.compile(source, options, chip):
            kind, _, weights = kernel.name.partition("_")
            wanted = target.matrix if kind == "matmul" else target.packed
            count = kernel.code.count(wanted)
            is_integer = kind != "attention" and weights not in FLOAT_FORMATS
            line = f"{chip:9}{kernel.name:18}{kernel.registers:4} registers"
            line += f"{kernel.spilled_bytes:6} bytes spilled"
            sound = kernel.spilled_bytes == 0 and (count > 0 or not is_integer)
            lines.append((line + (f"{count:6} {wanted}" if is_integer else ""), sound))
    return lines or [(f"{chip:9}has no kernels", False)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=TARGETS)
    parser.add_argument("formats", nargs="*", default=["f16", "q8", "q4", "q4_k", "q6_k"])
    arguments = parser.parse_args()
    text = call(SOURCE_TOOL, *arguments.formats)
    faults = 0
    with ThreadPoolExecutor(2) as pool:
        for lines in pool.map(lambda chip: check(chip, text), arguments.target or TARGETS):
            for line, sound in lines:
                print(line + ("" if sound else "   FAULT"), flush=True)
                faults += not sound
    sys.exit(f"{faults} kernels have a fault." if faults else 0)


if __name__ == "__main__":
    main()
