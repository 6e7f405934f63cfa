"""Gets PostgreSQL's regression suite and pg_trgm's from Debian's source package, and builds the libraries for it."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

LIBRARIES = ["src/test/regress/regress.c", "contrib/spi/autoinc.c", "contrib/spi/refint.c"]

# This test starts replication workers, which would connect to whatever server has the default socket.
UNSAFE_TESTS = {"subscription"}

TRIGRAM_TESTS = ["pg_trgm", "pg_word_trgm", "pg_strict_word_trgm"]


@dataclass
class Suite:
    folder: Path  # has sql/ and data/
    libraries: Path
    tests: list[str]


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def download(package: str, target: Path) -> None:
    """Asks the archives that offer the binary package. The system's own lists and state stay as they are."""
    entries = set()
    for line in output_of("apt-cache", "madison", package).splitlines():
        address, suite_and_component, *_ = line.split("|")[2].split()
        entries.add(f"deb-src {address} {' '.join(suite_and_component.rsplit('/', 1))}\n")
    if not entries:
        raise SystemExit(f"apt knows no package {package}")

    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        state.chmod(0o755)
        (state / "lists/partial").mkdir(parents=True)
        (state / "sources.list").write_text("".join(entries))
        options = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": ""}
        apt = ["apt-get", "-qq", *(f"-oDir::{option}={state / path}" for option, path in options.items())]
        output_of(*apt, "update")
        output_of(*apt, "source", "--tar-only", package, cwd=state)
        target.write_bytes(next(state.glob("*.orig.tar.*[!c]")).read_bytes())


def prepare(cache: Path, target: Path) -> Suite:
    """Unpacks the suite for the PostgreSQL that pg_config describes."""
    version = output_of("pg_config", "--version").split()[1]
    archive = cache / f"postgresql-{version}.tar"
    if not archive.exists():
        download(f"postgresql-{version.split('.')[0]}", archive)

    target.mkdir()
    members = ["*/src/test/regress", "*/contrib/spi", "*/contrib/pg_trgm"]
    output_of("tar", "-xf", archive, "--strip-components=1", "--no-same-owner", "--wildcards", *members, cwd=target)
    flags = ["-shared", "-fPIC", "-w", "-fwrapv", "-fno-strict-aliasing", "-D_GNU_SOURCE"]
    headers = output_of("pg_config", "--includedir-server")
    for file in LIBRARIES:
        output_of("gcc", *flags, "-I", headers, file, "-o", f"{Path(file).stem}.so", cwd=target)

    folder = target / "src/test/regress"
    lines = (folder / "parallel_schedule").read_text().splitlines()
    scheduled = [test for line in lines if line.startswith("test:") for test in line.split()[1:]]
    for part in ["sql", "data"]:
        shutil.copytree(target / "contrib/pg_trgm" / part, folder / part, dirs_exist_ok=True)
    return Suite(folder, target, [test for test in scheduled if test not in UNSAFE_TESTS] + TRIGRAM_TESTS)
