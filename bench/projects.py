"""Builds SQLite, Lua, zlib and Opus through Terna, and compares them with clang's builds.

cc          builds each with `terna cc`: output, run time, build time and loops vectorised
round-trip  forces every function through `terna opt`, with and without -g, and compares output
speed       times `terna opt` on SQLite's IR beside `opt -passes=loop-vectorize`

Cargo fetches the sources. Clang's IR and Terna's remarks are kept in target/projects. Times are
CPU time. TERNA, CLANG and OPT name the programs.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parent / "target" / "projects"
TERNA = shlex.split(os.environ.get("TERNA", "terna"))
CLANG = os.environ.get("CLANG", "clang-22")
OPT = os.environ.get("OPT", "opt-22")
CRATES = {
    "libsqlite3-sys": "0.41.0",
    "lua-src": "551.1.1",
    "libz-sys": "1.1.33",
    "audiopus_sys": "0.2.2",
}
# For IR that is optimised, but neither vectorised nor partly unrolled.
SCALAR = ["-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-unroll-runtime=false"]
SCALAR += ["-mllvm", "-unroll-allow-partial=false"]

Words = Sequence[str | Path]


@dataclass(frozen=True)
class Project:
    crate: str
    folder: str
    source_folders: tuple[str, ...] = (".",)
    flags: tuple[str, ...] = ()
    left_out: str = "$^"

    def sources(self) -> list[Path]:
        root = crate_folders()[self.crate] / self.folder
        found = [path for folder in self.source_folders for path in (root / folder).glob("*.c")]
        return sorted(path for path in found if not re.search(self.left_out, path.stem))

    def options(self) -> list[str]:
        root = crate_folders()[self.crate] / self.folder
        return ["-w", *self.flags, *(f"-I{root / f}" for f in (*self.source_folders, "include"))]


PROJECTS = {
    "sqlite": Project("libsqlite3-sys", "sqlite3", left_out="wasm"),
    "lua": Project("lua-src", "lua-5.4.9"),
    "zlib": Project("libz-sys", "src/zlib", flags=("-DHAVE_UNISTD_H",)),
    "opus": Project(
        "audiopus_sys",
        "opus",
        ("src", "celt", "silk", "silk/float"),
        ("-DOPUS_BUILD", "-DVAR_ARRAYS", "-DHAVE_LRINTF"),
        left_out="demo|compare",
    ),
}


@dataclass(frozen=True)
class Run:
    output: bytes
    errors: str
    seconds: float
    megabytes: float


def run(command: Words) -> Run:
    """Runs a command that must succeed, and measures it and its children."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        environment = {**os.environ, "TERNA_REMARKS": "1", "TERNA_CLANG": CLANG}
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        said = errors.read().decode(errors="replace")
        if process.returncode or "terna: warning" in said:
            sys.exit(f"{shlex.join(map(str, command))} failed:\n{said[-3000:]}")
        return Run(output.read(), said, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@cache
def crate_folders() -> dict[str, Path]:
    manifest = CACHE / "sources" / "Cargo.toml"
    manifest.parent.mkdir(parents=True, exist_ok=True)
    header = '[workspace]\n[package]\nname = "sources"\n[lib]\npath = "none.rs"\n[dependencies]\n'
    manifest.write_text(header + "".join(f'{name} = "={v}"\n' for name, v in CRATES.items()))
    metadata = run(["cargo", "metadata", "--format-version=1", "--manifest-path", manifest])
    packages = json.loads(metadata.output)["packages"]
    return {package["name"]: Path(package["manifest_path"]).parent for package in packages}


def folder_for(name: str, flags: Sequence[str]) -> Path:
    key = hashlib.sha256(repr((CLANG, flags, CRATES)).encode()).hexdigest()[:8]
    folder = CACHE / f"{name}-{key}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def build(name: str, program: Path, compile_one: Callable[[Path, Path], Run]) -> list[Run]:
    """Makes an object of each source, and links them with the project's workload."""
    project = PROJECTS[name]
    with tempfile.TemporaryDirectory() as folder:
        objects = {s: Path(folder, f"{n}.o") for n, s in enumerate(project.sources())}
        runs = [compile_one(source, code) for source, code in objects.items()]
        workload = HERE / "workloads" / f"{name}.c"
        run([CLANG, "-O2", *project.options(), workload, *objects.values(), "-lm", "-o", program])
    return runs


def build_with(compiler: Words, name: str, flags: list[str], program: Path) -> list[Run]:
    options = [*flags, *PROJECTS[name].options()]
    return build(name, program, lambda c, code: run([*compiler, *options, "-c", c, "-o", code]))


def reference(name: str, flags: list[str]) -> Path:
    """Clang's build of a project."""
    program = folder_for(name, flags) / "clang"
    if not program.exists():
        build_with([CLANG], name, flags, program)
    return program


def scalar_ir(name: str, source: Path, flags: list[str]) -> Path:
    module = folder_for(name, flags) / f"{source.stem}.ll"
    if not module.exists():
        options = [*flags, *SCALAR, *PROJECTS[name].options()]
        run([CLANG, *options, "-S", "-emit-llvm", source, "-o", module])
    return module


def compare_cc(name: str, flags: list[str]) -> bool:
    plain, program = (folder_for(name, flags) / compiler for compiler in ("clang", "terna"))
    plain_seconds = sum(r.seconds for r in build_with([CLANG], name, flags, plain))
    compiles = build_with([*TERNA, "cc"], name, flags, program)
    remarks = [line for r in compiles for line in r.errors.splitlines()]
    program.with_suffix(".remarks").write_text("".join(f"{line}\n" for line in remarks))
    functions = re.findall(r"@(\S+)[^@\n]*: vectorised", "\n".join(remarks))
    theirs, ours = zip(*((run([plain]), run([program])) for _ in range(7)), strict=True)
    is_same: bool = theirs[0].output == ours[0].output
    slowdown = min(r.seconds for r in ours) / min(r.seconds for r in theirs)
    print(
        f"{name}: {'same' if is_same else 'DIFFERENT'} output, {slowdown:.2f}x the run time, "
        f"{sum(r.seconds for r in compiles) / plain_seconds:.2f}x the build time, "
        f"{len(functions)} loops vectorised, in: {' '.join(sorted(set(functions)))}"
    )
    return is_same


def round_trip(name: str, flags: list[str]) -> bool:
    plain = reference(name, flags)
    expected, program, outcomes = run([plain]).output, plain.with_name("round-trip"), []
    for variant in (flags, [*flags, "-g"]):
        rewrites = build(name, program, partial(rewrite_and_compile, name, variant))
        modules = [scalar_ir(name, source, variant) for source in PROJECTS[name].sources()]
        total = sum(module.read_text().count("\ndefine ") for module in modules)
        skipped = sum(rewrite.errors.count(": passed through: ") for rewrite in rewrites)
        outcomes.append(run([program]).output == expected)
        verdict = "same" if outcomes[-1] else "DIFFERENT"
        print(name, *variant, f"{verdict} output, {total - skipped} of {total} functions rewritten")
    return all(outcomes)


def rewrite_and_compile(name: str, flags: list[str], source: Path, code: Path) -> Run:
    module, rewritten = scalar_ir(name, source, flags), code.with_suffix(".ll")
    forced = ["--rewrite-all", "--passes=all", "--force", "--remarks"]
    rewrite = run([*TERNA, "opt", module, *forced, "-o", rewritten])
    # LLVM drops broken debug information with only a warning.
    if complaints := run([OPT, "-passes=verify", "-disable-output", rewritten]).errors:
        sys.exit(complaints[:3000])
    run([CLANG, *flags, "-c", rewritten, "-o", code])
    return rewrite


def speed(name: str, flags: list[str]) -> bool:
    source = max(PROJECTS[name].sources(), key=lambda path: path.stat().st_size)
    for debug in ([], ["-g"]):
        module = scalar_ir(name, source, flags + debug)
        files: Words = [module, "-o", module.with_suffix(".out")]
        commands = [[*TERNA, "opt", *files], [OPT, "-S", "-passes=loop-vectorize", *files]]
        ours, theirs = (min((run(c) for _ in range(3)), key=lambda r: r.seconds) for c in commands)
        print(
            source.name,
            *debug,
            f"terna {ours.seconds:.2f} s, {ours.megabytes:.0f} MB;",
            f"opt {theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB;",
            f"ratios {ours.seconds / theirs.seconds:.2f}, {ours.megabytes / theirs.megabytes:.2f}",
        )
    return True


def main() -> None:
    tasks = {
        "cc": (compare_cc, list(PROJECTS)),
        "round-trip": (round_trip, ["sqlite", "lua"]),
        "speed": (speed, ["sqlite"]),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--project", choices=PROJECTS, action="append")
    parser.add_argument("--flags", default="-O2", help="clang's, as in --flags='-O3 -march=native'")
    arguments = parser.parse_args()
    task, names = tasks[arguments.task]
    results = [task(name, shlex.split(arguments.flags)) for name in arguments.project or names]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
