"""The real binary, started as the chart starts it."""

import base64
import json
import os
import re
import socket
from collections.abc import Iterator

import pytest
from pods import Objects, Pod
from project import VALUES, alert_rules, dashboard_queries, of_kind, pod_templates, render, run, selects
from servers import Servers, get


def new_key() -> str:
    return base64.b64encode(os.urandom(32)).decode()


@pytest.fixture(scope="module")
def objects() -> Iterator[Objects]:
    with Servers() as servers, socket.create_server(("127.0.0.1", 0)) as unused:
        database = f"postgres://writgate@127.0.0.1:{servers.postgres()}/postgres"
        verified = "sslmode=verify-full&sslrootcert=/etc/writgate/postgres/ca.crt"
        unused_port = unused.getsockname()[1]
        yield {
            ("secret", "writgate", "database-url"): f"{database}?sslmode=disable",
            ("secret", "writgate", "master-key"): new_key(),
            ("secret", "writgate", "spare-master-key"): new_key(),
            ("secret", "writgate", "operator-key"): new_key(),
            ("secret", "writgate", "smtp-url"): f"smtp://127.0.0.1:{unused_port}?tls=none",
            ("secret", "postgres", "tls-url"): f"{database}?{verified}",
            ("secret", "postgres", "authority"): servers.authority.read_text(),
            ("secret", "redis", "master-url"): "rediss://writgate",
            ("secret", "redis", "sentinels"): f"redis://127.0.0.1:{servers.redis()}",
            ("configMap", "authorities", "ca.crt"): servers.authority.read_text(),
            ("service", "collector", "port"): str(unused_port),
        }


def start(values: str, objects: Objects, servers: Servers) -> list[Pod]:
    """In Helm's order: the migration to its end, and then the rest."""
    templates = pod_templates(render(values))
    migration = Pod(templates.pop("migration"), objects, servers).process
    assert migration.child.wait(60) == 0, migration.log.read_text()
    pods = [Pod(template, objects, servers) for template in templates.values()]
    for pod in pods:
        pod.wait_until_listening()
    return pods


@pytest.mark.parametrize("values", VALUES)
def test_pods_pass_their_probes_and_stop_cleanly(values: str, objects: Objects) -> None:
    with Servers() as servers:
        for pod in start(values, objects, servers):
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                request = pod.container[probe]["httpGet"]
                assert get(pod.port(request["port"]), request["path"])[0] == 200, probe
            # As the chart's notes say to, beside the running process.
            assert json.loads(run(os.environ["WRITGATE_BINARY"], "doctor", env=pod.environment))["ok"]
            assert pod.process.stop() == 0
            for line in pod.process.log.read_text().splitlines():
                assert json.loads(line).get("level") not in ("WARN", "ERROR"), line


def test_each_pod_is_scraped_and_has_every_series_that_is_queried(objects: Objects) -> None:
    manifests = render("all-features")
    [monitor] = [monitor["spec"] for monitor in of_kind(manifests, "ServiceMonitor")]
    [endpoint] = monitor["endpoints"]
    services = [
        each["spec"] for each in of_kind(manifests, "Service") if selects(monitor["selector"]["matchLabels"], each)
    ]
    with Servers() as servers:
        for pod in start("all-features", objects, servers):
            [service] = [service for service in services if selects(service["selector"], pod.template)]
            [port] = [pod.port(port["targetPort"]) for port in service["ports"] if port["name"] == endpoint["port"]]
            # Postgres over TLS, and Redis over TLS through its sentinel, each trusted only by what the chart mounts.
            wait_for_series(pod, port, endpoint["path"], {"writgate_database_up 1", "writgate_redis_up 1"})
            scrape = get(port, endpoint["path"])[1]
            for query in [rule["expr"] for rule in alert_rules()] + dashboard_queries():
                assert_answers(scrape, query)


def wait_for_series(pod: Pod, port: int, path: str, lines: set[str]) -> None:
    pod.process.wait_until(lambda: lines <= set(get(port, path)[1].splitlines()))


def assert_answers(scrape: str, query: str) -> None:
    """Every metric of the query is there, with each label that it groups by and each value that it picks."""
    from_prometheus = {"job", "namespace"}
    groups = {label for labels in re.findall(r"by \((.*?)\)", query) for label in labels.split(", ")}
    for metric, matchers in re.findall(r"(writgate_\w+)(?:\{(.*?)\})?", query):
        series = "\n".join(re.findall(rf"^{metric}[{{ ].*", scrape, re.MULTILINE))
        assert series, f"there is no {metric}"
        for label in groups - from_prometheus:
            assert f'{label}="' in series, f"{metric} has no label {label}"
        for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            for value in values.split("|") if label not in from_prometheus else []:
                assert f'{label}="{value}"' in series, f"{metric} has no {label} of {value}"
