"""What can be checked of the image and the Compose file without a Docker engine."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import pytest
from project import ROOT, crates, run, rust_sources

REQUIRED = {"POSTGRES_PASSWORD": "password", "WRITGATE_MASTER_KEY": "key"}


def compose_services(variables: dict[str, str]) -> Any:
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    environment = {name: value for name, value in os.environ.items() if name in ("HOME", "PATH")} | variables
    options = ["--file", str(ROOT / "compose.yaml"), "--env-file", os.devnull]
    return json.loads(run(*program, *options, "config", "--format", "json", env=environment))["services"]


def test_compose_publishes_only_on_loopback() -> None:
    services = compose_services(REQUIRED).values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}


@pytest.mark.parametrize("name", REQUIRED)
def test_compose_has_no_default_secret(name: str) -> None:
    with pytest.raises(AssertionError, match=name):
        compose_services(REQUIRED | {name: ""})


def test_the_build_context_has_all_that_the_build_reads() -> None:
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    context = [ROOT / line[1:] for line in lines if line.startswith("!")]
    needed = [ROOT / "Cargo.lock", *(crate / "Cargo.toml" for crate in crates()), *rust_sources(), *declared_benches()]
    for source in rust_sources():
        text = source.read_text()
        needed += [source.parent / path for path in re.findall(r'include_(?:str|bytes)!\(\s*"(.*?)"', text)]
        crate = next(folder for folder in source.parents if (folder / "Cargo.toml").exists())
        needed += [crate / "templates" / path for path in re.findall(r'#\[template\(path = "(.*?)"', text)]
    for file in (file.resolve(strict=True) for file in needed):
        assert any(file.is_relative_to(included) for included in context), f".dockerignore leaves out {file}"


def declared_benches() -> list[Path]:
    names = re.findall(r'\[\[bench\]\]\nname = "(.*)"', (ROOT / "Cargo.toml").read_text())
    return [ROOT / "benches" / name / "main.rs" for name in names]
