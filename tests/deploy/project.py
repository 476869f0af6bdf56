"""The repository's files, and what Helm makes of the chart."""

import functools
import json
import subprocess
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
HERE = ROOT / "tests/deploy"
CHART = ROOT / "charts/writgate"
ALERTS = CHART / "files/alerts.yaml"
DASHBOARD = CHART / "files/dashboard.json"
VALUES = {"default": CHART / "values.yaml", "all-features": HERE / "all-features.yaml"}
OLDEST_KUBERNETES = "1.30.0"

Manifest = dict[str, Any]


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout}{done.stderr}"
    return str(done.stdout)


@functools.cache
def render(values: str, *options: str) -> list[Manifest]:
    place = ["--namespace", "agents", "--kube-version", OLDEST_KUBERNETES]
    text = run("helm", "template", "writgate", CHART, *place, "--values", VALUES[values], *options)
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def of_kind(manifests: list[Manifest], kind: str) -> list[Manifest]:
    return [manifest for manifest in manifests if manifest["kind"] == kind]


def selects(selector: dict[str, str], manifest: Manifest) -> bool:
    return bool(selector.items() <= manifest["metadata"]["labels"].items())


def pod_templates(manifests: list[Manifest]) -> dict[str, Manifest]:
    """By component."""
    pods = [each["spec"]["template"] for each in manifests if each["kind"] in ("Deployment", "Job")]
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in pods}


def alert_rules() -> list[Manifest]:
    return [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def dashboard_queries() -> list[str]:
    return [target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel["targets"]]


def crates() -> list[Path]:
    """The folders of the binary and of the crates that it depends on."""
    lines = (ROOT / "Cargo.toml").read_text().splitlines()
    return [ROOT, *(ROOT / line.split('"')[1] for line in lines if line.startswith("writgate-") and "path" in line)]


def rust_sources() -> list[Path]:
    """All that goes into the binary, which leaves out the tests."""
    files = (file for crate in crates() for file in (crate / "src").rglob("*.rs"))
    return [file for file in files if "tests" not in file.relative_to(ROOT).with_suffix("").parts]


def text_of(files: list[Path]) -> str:
    return "\n".join(file.read_text() for file in files)
