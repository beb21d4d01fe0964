"""Usage: programs.py

Holds `nodefit draft` against programs whose needs are known and against this system's /usr/bin, and
rewrites the figures in docs/internals/draft-accuracy.md. Exits with 1 if a target is missed.
"""

import json
import platform
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import program_images as images
import program_sources as sources
from harness.command import ROOT, nodefit
from harness.objects import Object
from harness.registry import Registry
from program_sources import Case
from report import table

PAGE = ROOT / "docs/internals/draft-accuracy.md"
BEGIN, END = "<!-- `make bench-programs` writes from here -->", "<!-- to here -->"
LEVELS = ["baseline", "v2", "AVX", "v3", "v4"]
FOUND_PERCENT = 70


@dataclass(frozen=True)
class Draft:
    """What `nodefit draft --trust-hints` says of an image's one platform."""

    answer: Object

    @property
    def level(self) -> str:
        return str(self.answer["required"].get("level", "baseline")).removeprefix("x86-64-")

    @property
    def strength(self) -> str:
        """That of the best evidence for the level. Empty for the baseline."""
        level = self.answer["required"].get("level")
        if level is None:
            return ""
        found = [each for each in self.answer["evidence"] if each["needs"].get("level") == level]
        return "hard" if any(each["strength"] == "hard" for each in found) else "hint"

    @property
    def targets(self) -> set[str]:
        """The GPU targets and the page size, in the words of expected_targets()."""
        required = self.answer["required"]
        targets = {f"SASS {each}" for each in required.get("nvidiaSass", [])}
        targets |= {f"PTX {each}" for each in required.get("nvidiaPtx", [])}
        # No node label names AMD's targets, so a draft only notes them.
        targets |= set(re.findall(r"gfx[\w:+-]+", " ".join(self.answer["notes"])))
        if self.answer["platform"] == "linux/arm64":
            targets.add(f"{required.get('maxPageSize', 65536) >> 10}K pages")
        return targets


def draft(registry: Registry, name: str, files: dict[str, Path]) -> Draft:
    image = images.push(registry, name, files)
    output = nodefit("draft", image, "--trust-hints", "--no-cache", "--plain-http", "-o", "json")
    [answer] = json.loads(output.stdout)["images"][0]["platforms"]
    # A file that was never examined must not pass for one that needs nothing.
    notes = answer["notes"]
    unread = any(re.match("not (read|scanned|followed)", each) for each in notes)
    if unread or f"runs {images.ENTRY_POINT}" not in notes:
        sys.exit(f"{files[images.ENTRY_POINT]} was not examined: {notes}")
    return Draft(answer)


def draft_case(registry: Registry, name: str, case: Case) -> Draft:
    sources.fetch(case)
    folders = [case.file.parent, case.root / "lib", *images.SYSTEM_FOLDERS]
    if ".so" not in case.file.name:
        return draft(registry, name, images.with_libraries(case.file, folders))
    soname = images.linking(case.file).soname or case.file.name
    own = registry.folder / name
    own.mkdir()
    (own / soname).symlink_to(case.file)
    program = images.program_that_needs(soname, own)
    found = draft(registry, name, images.with_libraries(program, [own, *folders]))
    if any(each.startswith("not found") and soname in each for each in found.answer["notes"]):
        sys.exit(f"{case.file} was not examined: {found.answer['notes']}")
    return found


def expected_level(case: Case) -> str | None:
    """None for a case that is about something other than the CPU."""
    if case.truth in ("baseline", "dispatches at run time"):
        return "baseline"
    return case.truth.removeprefix("needs ") if case.truth.startswith("needs ") else None


def expected_targets(case: Case) -> set[str]:
    targets = set(re.findall(r"gfx\S+|\d+K pages", case.truth))
    for kind, numbers in re.findall(r"(SASS|PTX)((?: \d+[af]?)+)", case.truth):
        targets |= {f"{kind} {each}" for each in numbers.split()}
    return targets


def verdict(truth: str, drafted: str) -> str:
    if drafted == truth:
        return "exact"
    if LEVELS.index(drafted) > LEVELS.index(truth):
        return "too high"
    return "missed" if drafted == "baseline" else "too low"


def describe(case: Case) -> list[str]:
    package = case.package
    if case.source == "debian" and not package.endswith(f"={sources.debian_version(case)}"):
        package += f", now {sources.debian_version(case)}"
    name = "a tiny program" if case.source == "built" else f"`{case.file.name}`"
    return [name, f"{case.source}: {package}"]


def level_row(case: Case, truth: str, found: Draft) -> list[str]:
    return [
        *describe(case),
        case.truth + (" (not run)" if "not run" in case.how else ""),
        found.level,
        found.strength,
        verdict(truth, found.level),
    ]


def target_row(case: Case, found: Draft) -> list[str]:
    return [
        *describe(case),
        ", ".join(sorted(found.targets)),
        "equal" if found.targets == expected_targets(case) else f"differs from {case.truth}",
        found.level,
    ]


def system_programs() -> list[Path]:
    def is_elf(file: Path) -> bool:
        with file.open("rb") as content:
            return content.read(4) == b"\x7fELF"

    files = filter(Path.is_file, Path("/usr/bin").iterdir())
    return sorted(each for each in files if not each.is_symlink() and is_elf(each))


def system_claims(registry: Registry, programs: list[Path]) -> list[list[str]]:
    """A row for each program whose draft asks for anything, with the strength of that."""
    rows = []
    for number, program in enumerate(programs):
        print(f"Drafting: {program}", file=sys.stderr)
        found = draft(registry, f"system-{number}", {images.ENTRY_POINT: program})
        if found.answer["required"]:
            reasons = "; ".join(each["reason"] for each in found.answer["evidence"])
            strengths = {each["strength"] for each in found.answer["evidence"]}
            strength = "hard" if "hard" in strengths else "hint"
            rows.append([f"`{program}`", json.dumps(found.answer["required"]), strength, reasons])
    return rows


def summary(
    levels: list[tuple[str, Draft]], equal_targets: list[bool], claims: list[str], programs: int
) -> list[tuple[str, str, str, bool]]:
    """Each measure, its result and target, and whether that is met.
    `levels` has each truth with its draft, and `claims` the strength of each about /usr/bin.
    """
    too_high = [x.strength for truth, x in levels if verdict(truth, x.level) == "too high"]
    needy = [verdict(truth, drafted.level) for truth, drafted in levels if truth != "baseline"]
    found = len(needy) - needy.count("missed")
    return [
        *(
            (f"{what} that are wrongly {name}", f"{wrong} of {count}", "0", not wrong)
            for what, strengths, count in (
                ("Programs of the list", too_high, len(levels)),
                ("Files in `/usr/bin`", claims, programs),
            )
            for name, wrong in (
                ("required to have more", strengths.count("hard")),
                ("presumed to need more", strengths.count("hint")),
            )
        ),
        (
            "Programs that need a level and get one",
            f"{found} of {len(needy)} ({found / len(needy):.0%}), {needy.count('exact')} exactly",
            f"at least {FOUND_PERCENT}%",
            found * 100 >= len(needy) * FOUND_PERCENT,
        ),
        (
            "Right GPU targets or page size",
            f"{sum(equal_targets)} of {len(equal_targets)}",
            "all",
            all(equal_targets),
        ),
    ]


def measure(registry: Registry) -> tuple[str, bool]:
    """Returns the figures as Markdown, and whether every target is met."""
    level_rows = [["File", "Package", "Truth", "Draft", "Evidence", "Result"]]
    target_rows = [["File", "Package", "Draft", "Against the truth", "Level in the draft"]]
    levels, equal_targets = [], []
    for number, case in enumerate(sources.cases()):
        print(f"Drafting: {case.path} of {case.package}", file=sys.stderr)
        found = draft_case(registry, f"case-{number}", case)
        if truth := expected_level(case):
            levels.append((truth, found))
            level_rows.append(level_row(case, truth, found))
        else:
            equal_targets.append(found.targets == expected_targets(case))
            target_rows.append(target_row(case, found))
    programs = system_programs()
    claims = system_claims(registry, programs)

    measures = summary(levels, equal_targets, [each[2] for each in claims], len(programs))
    rows = [
        [name, f"**{result}**", target, "yes" if met else "**no**"]
        for name, result, target, met in measures
    ]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    sections = [
        f"Measured with `make bench-programs` on {system}.",
        table([["Measure", "Result", "Target", "Met"], *rows]),
        f"## CPU levels\n\n{table(level_rows)}",
        f"## GPU targets and page sizes\n\n{table(target_rows)}",
    ]
    if claims:
        rows = [["File", "Draft", "Evidence", "Why"], *claims]
        sections.append(f"## Claims about /usr/bin\n\n{table(rows)}")
    return "\n\n".join(sections), all(met for *_, met in measures)


def main() -> None:
    if sys.argv[1:]:
        sys.exit(__doc__)
    if platform.machine() != "x86_64":
        sys.exit("this needs an x86-64 system, whose packages and libraries go into the images")
    with tempfile.TemporaryDirectory(prefix="nodefit-programs-") as folder:
        registry = Registry(Path(folder))
        try:
            figures, all_met = measure(registry)
        finally:
            registry.close()
    print(figures)
    page = PAGE.read_text()
    PAGE.write_text(f"{page.split(BEGIN)[0]}{BEGIN}\n\n{figures}\n\n{END}{page.split(END)[1]}")
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
