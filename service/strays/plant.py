#!/usr/bin/env python3
"""Plants a stray -march in one object of a program at a time, and counts what subtarget catches.

A stray counts if the program then traps under qemu. What is built stays in the work folder, so a
second run only asks subtarget again. The exit status is 1 if a sound build got an error.
"""

import argparse
import itertools
import json
import resource
import shlex
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

Word = str | Path

# A loose object that asks about the processor, and guards nothing with the answer.
REPORTER = """
#include <stdio.h>
#include <sys/auxv.h>
ATTRIBUTE void report(void) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) puts("avx2");
#else
  if (getauxval(AT_HWCAP) & HWCAP_SVE) puts("sve");
#endif
}
"""
REPORTING_MAIN = """
void report(void);
int program_main(int, char **);
int main(int count, char **words) { report(); return program_main(count, words); }
"""


@dataclass(frozen=True)
class Machine:
    triple: str
    baseline: str
    strays: tuple[str, ...]
    emulator: str


MACHINES = (
    Machine(
        "x86_64-linux-gnu",
        "x86-64",
        ("haswell", "x86-64-v2"),
        "qemu-x86_64 -cpu qemu64,-sse3,-cx16,-lahf-lm",
    ),
    Machine(
        "aarch64-linux-gnu",
        "armv8-a",
        ("armv8.2-a+sve", "armv9-a"),
        "qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu",
    ),
)


@dataclass(frozen=True)
class Options:
    subtarget: Path
    work: Path
    sources: list[Path]
    flags: list[str]
    arguments: list[str]


class Build:
    """The program for one machine, compiler and level of optimisation."""

    def __init__(self, options: Options, machine: Machine, compiler: str, level: int) -> None:
        self.options, self.machine, self.compiler, self.level = options, machine, compiler, level
        self.folder = options.work / f"{machine.triple}-{compiler}-O{level}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.objects = [self.compile(source, machine.baseline) for source in options.sources]

    def driver(self, sources: Sequence[Path]) -> list[str]:
        is_c = all(source.suffix == ".c" for source in sources)
        if self.compiler == "gcc":
            return [f"{self.machine.triple}-{'gcc' if is_c else 'g++'}"]
        return ["clang-22" if is_c else "clang++-22", f"--target={self.machine.triple}"]

    def make(self, name: str, command: Sequence[Word]) -> Path:
        """Runs a command that ends with the option for its output, unless that exists."""
        made = self.folder / name
        if not made.exists():
            subprocess.run([*command, made], check=True)
        return made

    def compile(self, source: Path, march: str) -> Path:
        flags = [f"-O{self.level}", f"-march={march}", "-w", *self.options.flags]
        command: list[Word] = [*self.driver([source]), *flags, "-c", source, "-o"]
        return self.make(f"{source.name}.{march}.o", command)

    def compile_text(self, name: str, text: str) -> Path:
        source = self.folder / f"{name}.c"
        source.write_text(text)
        return self.compile(source, self.machine.baseline)

    def link_command(self, objects: Sequence[Path], is_static: bool) -> list[Word]:
        linkage = ["-static", "-Wl,--no-warnings"] if is_static else []
        return [*self.driver(self.options.sources), *linkage, *objects, "-lm", "-s", "-o"]

    def status_of(self, program: Path) -> int:
        """How the program ends on the baseline's processor."""
        record = Path(f"{program}.status")
        if not record.exists():
            command = [*self.machine.emulator.split(), str(program), *self.options.arguments]
            done = subprocess.run(command, capture_output=True, check=False)
            record.write_text(str(done.returncode))
        return int(record.read_text())

    def blamed(self, command: str, *words: Word) -> dict[str, set[str]]:
        """The files that subtarget names, by severity, in findings about the baseline."""
        line: list[Word] = [self.options.subtarget, command, "--json"]
        line += ["--baseline", self.machine.baseline]
        done = subprocess.run([*line, *words], stdout=subprocess.PIPE, check=False)
        named: dict[str, set[str]] = defaultdict(set)
        for found in json.loads(done.stdout)["diagnostics"]:
            if found["code"] != "protection-dropped":
                named[found["severity"]].update(found["modules"])
        return named

    def with_reporting_main(self, objects: Sequence[Path]) -> list[Path]:
        """Renames the first object's main, and calls it from one that first reports."""
        rename = ["llvm-objcopy-22", "--redefine-sym", "main=program_main", str(objects[0])]
        return [
            self.make(f"{objects[0].name}.renamed.o", rename),
            *objects[1:],
            self.compile_text("reporting_main", REPORTING_MAIN),
            self.compile_text("reporter", REPORTER.replace("ATTRIBUTE", "")),
        ]

    def questions(self, objects: list[Path], at: int) -> Iterator[tuple[str, list[Word], Path]]:
        """Each row's name, subtarget's arguments, and the file that is at fault if any is."""
        for linkage, is_static in (("dynamic", False), ("static", True)):
            link = self.link_command(objects, is_static)
            program = self.program(objects, at, is_static)
            yield f"{linkage} link", ["check", "--", *link, "unused"], objects[at]
            yield f"stripped {linkage} program", ["merge", program], program
        constructor = REPORTER.replace("ATTRIBUTE", "__attribute__((constructor))")
        beside = {
            "a constructor's test": [*objects, self.compile_text("constructor", constructor)],
            "a test that main calls": self.with_reporting_main(objects),
        }
        for row, inputs in beside.items():
            link = self.link_command(inputs, is_static=False)
            yield f"link beside {row}", ["check", "--", *link, "unused"], inputs[at]

    def program(self, objects: list[Path], at: int, is_static: bool) -> Path:
        name = f"{objects[at].stem}.{'static' if is_static else 'dynamic'}"
        return self.make(name, self.link_command(objects, is_static))

    def false_alarms(self) -> Iterator[str]:
        if self.status_of(self.program(self.objects, 0, is_static=False)) != 0:
            sys.exit(f"{self.folder}: the sound program fails")
        for row, (command, *words), _ in self.questions(self.objects, 0):
            named = self.blamed(str(command), *words)
            if named["SEVERITY_ERROR"] or named["SEVERITY_WARNING"]:
                yield f"{self.folder}: {row}"

    def outcomes(self) -> Iterator[tuple[str, str, Path]]:
        """For each stray that traps and each row, what subtarget made of it."""
        for at, source in enumerate(self.options.sources):
            march = self.machine.strays[(at + self.level) % len(self.machine.strays)]
            stray = self.compile(source, march)
            if stray.read_bytes() == self.objects[at].read_bytes():
                continue
            objects = [*self.objects[:at], stray, *self.objects[at + 1 :]]
            if self.status_of(self.program(objects, at, is_static=False)) != -signal.SIGILL:
                continue
            for row, (command, *words), culprit in self.questions(objects, at):
                named = self.blamed(str(command), *words)
                if named["SEVERITY_ERROR"] == {str(culprit)}:
                    yield row, "error", stray
                elif named["SEVERITY_ERROR"]:
                    yield row, "wrong file", stray
                else:
                    yield row, "warning" if named["SEVERITY_WARNING"] else "missed", stray


def parse_options() -> Options:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subtarget", type=Path, default="subtarget", help="the program to judge")
    parser.add_argument("--work", type=Path, required=True, help="a folder for this program alone")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for every compilation")
    parser.add_argument("--arguments", type=shlex.split, default=[], help="for every run")
    parser.add_argument("sources", type=Path, nargs="+", help="C and C++; first the one with main")
    return Options(**vars(parser.parse_args()))


def main() -> int:
    options = parse_options()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    table: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    false_alarms: list[str] = []
    for machine, compiler, level in itertools.product(MACHINES, ("gcc", "clang"), range(4)):
        build = Build(options, machine, compiler, level)
        false_alarms.extend(build.false_alarms())
        for row, outcome, stray in build.outcomes():
            table[machine.baseline, row][outcome] += 1
            if outcome != "error":
                print(f"{outcome}: {row}: {stray}", flush=True)
    for (baseline, row), counts in table.items():
        print(f"{baseline:8} {row:36} {counts.total():4} strays: {dict(counts)}")
    for alarm in false_alarms:
        print(f"false alarm: {alarm}")
    return 1 if false_alarms else 0


if __name__ == "__main__":
    sys.exit(main())
