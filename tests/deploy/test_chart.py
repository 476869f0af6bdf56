"""What the chart renders, and what it refuses."""

import re

import pytest
import yaml
from project import (
    CHART,
    OLDEST_KUBERNETES,
    ROOT,
    VALUES,
    of_kind,
    pod_templates,
    render,
    run,
    rust_sources,
    selects,
    text_of,
)


@pytest.mark.parametrize("values", VALUES)
def test_it_passes_the_linter(values: str) -> None:
    run("helm", "lint", "--strict", CHART, "--kube-version", OLDEST_KUBERNETES, "--values", VALUES[values])


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("replicas=3", "replicas"),
        ("api.replicas=-1", "replicas"),
        ("worker.preStopSeconds=5", "preStopSeconds"),
        ("api.autoscaling.enabled=true,api.autoscaling.minReplicas=9", "minReplicas"),
        ("api.disruptionBudget.maxUnavailable=0", "maxUnavailable"),
        ("publicUrl=https://northwind.test/writgate", "publicUrl"),
        ("secrets.masterKey.name=", "masterKey"),
        ("secrets.smtpUrl.name=writgate", "mailFrom"),
        ("secrets.redisSentinels.name=writgate", "redisUrl"),
        ("settings.egressAllow={shop.internal}", "egressAllow"),
        ("settings.retention=90D", "retention"),
        ("ca.postgres.secret=one,ca.postgres.configMap=other", "postgres"),
        ("ingress.enabled=true", "host"),
    ],
)
def test_a_bad_value_is_refused_by_name(setting: str, named: str) -> None:
    with pytest.raises(AssertionError, match=rf"(?s)Error: .*{named}"):
        render("default", "--set", setting)


def test_only_the_api_takes_calls() -> None:
    manifests = render("all-features")
    [ingress] = of_kind(manifests, "Ingress")
    backend = ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]
    [service] = [each["spec"] for each in of_kind(manifests, "Service") if each["metadata"]["name"] == backend["name"]]
    assert [(port["name"], port["targetPort"]) for port in service["ports"]] == [(backend["port"]["name"], "http")]
    assert [name for name, pod in pod_templates(manifests).items() if selects(service["selector"], pod)] == ["api"]


@pytest.mark.parametrize("values", VALUES)
def test_replicas_are_set_by_the_deployment_or_its_autoscaler(values: str) -> None:
    scaled = [each["spec"]["scaleTargetRef"]["name"] for each in of_kind(render(values), "HorizontalPodAutoscaler")]
    for deployment in of_kind(render(values), "Deployment"):
        assert ("replicas" in deployment["spec"]) != (deployment["metadata"]["name"] in scaled)


def test_grace_periods_cover_the_drain() -> None:
    source = (ROOT / "src/server.rs").read_text()
    [drain] = re.findall(r"const DRAIN_PATIENCE: Duration = Duration::from_secs\((\d+)\)", source)
    [close] = re.findall(r"const CLOSE_PATIENCE_SECONDS: u64 = (\d+)", source)
    needed = int(drain) + int(close)
    for deployment in of_kind(render("default") + render("all-features"), "Deployment"):
        pod = deployment["spec"]["template"]["spec"]
        [container] = pod["containers"]
        sleep = container["lifecycle"]["preStop"]["sleep"]["seconds"] if "serve" in container["args"] else 0
        assert pod["terminationGracePeriodSeconds"] > sleep + needed
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())
    assert int(compose["services"]["writgate"]["stop_grace_period"].removesuffix("s")) > needed


def test_its_image_has_the_version_of_the_binary() -> None:
    [version] = re.findall(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)
    assert {pod["spec"]["containers"][0]["image"] for pod in pod_templates(render("default")).values()} == {
        f"writgate:{version}"
    }


def test_every_variable_is_read_and_documented() -> None:
    def names(text: str) -> set[str]:
        return set(re.findall(r"WRITGATE_[A-Z_]+", text))

    used = names(text_of([*CHART.glob("templates/*"), ROOT / "compose.yaml", ROOT / "Dockerfile"]))
    assert used - names(text_of(rust_sources())) == set()
    assert used - names(text_of(list(ROOT.glob("docs/*.md")))) == set()
    assert used - names(str(render("all-features"))) == set(), "all-features.yaml leaves these out"


def test_the_values_in_the_manual_are_accepted(tmp_path_factory: pytest.TempPathFactory) -> None:
    for example in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL):
        file = tmp_path_factory.mktemp("example") / "values.yaml"
        file.write_text(example)
        render("default", "--values", str(file))
