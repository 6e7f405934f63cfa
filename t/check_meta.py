"""Checks an archive's META.json by version 1.0.0 of PGXN's specification, and against the archive's files."""

import json
import re
import sys
from pathlib import Path
from zipfile import ZipFile

REQUIRED = {"name", "version", "abstract", "maintainer", "license", "provides", "meta-spec"}
OPTIONAL = {"description", "generated_by", "no_index", "prereqs", "release_status", "resources", "tags"}

with ZipFile(sys.argv[1]) as archive:
    folder = Path(sys.argv[1]).stem
    meta = json.loads(archive.read(f"{folder}/META.json"))
    assert REQUIRED <= meta.keys() <= REQUIRED | OPTIONAL
    assert meta["meta-spec"]["version"] == "1.0.0"
    assert meta["license"] == "postgresql"
    assert meta["release_status"] in ("stable", "testing", "unstable")
    assert re.fullmatch(r"\d+\.\d+\.\d+", meta["version"])
    assert folder == f"{meta['name']}-{meta['version']}"
    assert all(re.fullmatch(r"[^/\\]{2,255}", tag) for tag in meta["tags"])
    for phase, relations in meta["prereqs"].items():
        assert phase in ("configure", "build", "test", "runtime", "develop")
        assert relations.keys() <= {"requires", "recommends", "suggests", "conflicts"}
    for name, extension in meta["provides"].items():
        assert {f"{folder}/{extension['file']}", f"{folder}/{extension['docfile']}"} <= set(archive.namelist())
        assert f"default_version = '{extension['version']}'" in archive.read(f"{folder}/{name}.control").decode()
