#!/usr/bin/env python3
"""Runs clang-tidy on every C++ and CUDA file, with the flags of a configured CUDA build.

    .ci/lint.py BUILD_DIR [--jobs N] [--only FOLDER]

Most of the time for a file goes into its headers, so the files of a target are linted as one.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The first version that leaves system headers alone, which makes it several times as fast.
CLANG_TIDY = "clang-tidy-22"
ALONE = {
    ROOT / "bench/nanoflann_rows.cpp",  # Its rows have the names of mortree's.
}


@dataclass
class Batch:
    is_cuda: bool
    flags: dict[str, None] = field(default_factory=dict)  # An ordered set.
    files: list[Path] = field(default_factory=list)


def preprocessor_flags(command: str) -> dict[str, None]:
    """The flags that g++, nvcc and clang have in common."""
    words = shlex.split(re.sub(r"-isystem[ =]", "-isystem", command))
    return dict.fromkeys(w for w in words if w.startswith(("-D", "-I", "-isystem", "-fopenmp")))


def parts_of(source: Path) -> list[Path]:
    if source.parent.name != "Unity":
        return [source]
    return [Path(name) for name in re.findall(r'#include "(.+)"', source.read_text())]


def batch_name(source: Path, target: str) -> str:
    # A file that switches on a header's implementation has to be the first to include it.
    if source in ALONE or re.search(r"#define \w+_IMPLEMENT", source.read_text()):
        return str(source)
    # Seeing a stage's definition, a caller would instantiate it for the GPU, which takes nvcc.
    if source.with_suffix(".cu").exists():
        return f"{target}'s stages"
    return target


def find_batches(build: Path) -> list[Batch]:
    listing = subprocess.check_output(["git", "ls-files", "*.cpp", "*.cu"], cwd=ROOT, text=True)
    left = {ROOT / name for name in listing.splitlines()}
    batches: dict[tuple[str, bool], Batch] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = entry["command"]
        target = re.findall(r"CMakeFiles/([^/]+)\.dir/", command)[0]
        is_cuda = " -x cu " in command
        for part in (path.resolve() for path in parts_of(Path(entry["file"]))):
            if part in left:
                left.remove(part)
                batch = batches.setdefault((batch_name(part, target), is_cuda), Batch(is_cuda))
                batch.flags.update(preprocessor_flags(command))
                batch.files.append(part)

    # What this build does not compile, such as a user's project, gets the library's flags.
    flags = batches["mortree", False].flags
    others = [Batch(part.suffix == ".cu", flags, [part]) for part in sorted(left)]
    return [*batches.values(), *others]


def cuda_flags(build: Path) -> list[str]:
    nvcc = re.findall(r"CMAKE_CUDA_COMPILER:\w+=(.+)", (build / "CMakeCache.txt").read_text())[0]
    toolkit = Path(nvcc).resolve().parent.parent
    return [
        "-xcuda",
        "--cuda-host-only",
        "-nocudalib",
        "-Wno-unknown-cuda-version",
        f"--cuda-path={toolkit}",
        f"-isystem{toolkit}/include/cccl",
    ]


def lint(files: list[Path], flags: list[str]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as together:
        together.writelines(f'#include "{file}"  // NOLINT\n' for file in files)
        together.flush()
        source = together.name if len(files) > 1 else str(files[0])
        command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", source, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)

    error = re.search(r".*\[clang-diagnostic-error\]", result.stdout)
    if error and len(files) > 1:
        print(f"Splitting a batch, which costs time: {error.group()}", flush=True)
        middle = len(files) // 2
        return lint(files[:middle], flags) & lint(files[middle:], flags)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", type=Path, default=ROOT, help="a folder or file")
    arguments = parser.parse_args()

    # clang-tidy cannot read GCC's omp.h, so it borrows that of the system's clang.
    resources = subprocess.check_output(["clang", "-print-resource-dir"], text=True).strip()
    common = ["-std=c++17", f"-idirafter{resources}/include"]
    jobs = []
    for batch in find_batches(arguments.build):
        files = [file for file in batch.files if file.is_relative_to(arguments.only.resolve())]
        language = cuda_flags(arguments.build) if batch.is_cuda else []
        if files:
            jobs.append((files, [*common, *language, *batch.flags]))
    if not jobs:
        parser.error(f"git lists no C++ or CUDA file in {arguments.only}")
    # The longest go first, so that no core waits at the end.
    jobs.sort(key=lambda job: -len(job[0]))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(lambda job: lint(*job), jobs))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
