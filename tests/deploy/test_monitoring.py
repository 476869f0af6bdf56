"""The alert rules and the dashboard."""

import json
import re
from pathlib import Path

import yaml
from project import ALERTS, DASHBOARD, HERE, ROOT, Manifest, alert_rules, dashboard_queries, of_kind, render, run

SCENARIOS = HERE / "alert-scenarios.yaml"


def check_rules(rules: Manifest, folder: Path) -> None:
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    run("promtool", "check", "rules", folder / "rules.yaml")


def test_alerts_fire_when_they_should() -> None:
    run("promtool", "check", "rules", ALERTS)
    run("promtool", "test", "rules", SCENARIOS)
    assert set(re.findall(r'alertname="(\w+)"', SCENARIOS.read_text())) == {rule["alert"] for rule in alert_rules()}


def test_every_alert_has_its_runbook() -> None:
    sections = re.findall(r"^## (Writgate\w+)$", (ROOT / "docs/alerts.md").read_text(), re.MULTILINE)
    assert sections == [rule["alert"] for rule in alert_rules()]
    for rule in alert_rules():
        assert rule["annotations"]["runbook"] == f"docs/alerts.md#{rule['alert'].lower()}"


def test_the_chart_narrows_the_rules_to_what_its_monitor_scrapes(tmp_path: Path) -> None:
    manifests = render("all-features", "--namespace", "other")
    [monitor], [rules] = of_kind(manifests, "ServiceMonitor"), of_kind(manifests, "PrometheusRule")
    [job] = [each["replacement"] for each in monitor["spec"]["endpoints"][0]["relabelings"]]
    check_rules(rules["spec"], tmp_path)
    rendered = [rule for group in rules["spec"]["groups"] for rule in group["rules"]]
    assert len(rendered) == len(alert_rules())
    for rule in rendered:
        for selector in re.findall(r"\b(?:up|writgate_\w+)\b(\{.*?\})?", rule["expr"]):
            assert selector.startswith(f'{{job="{job}", namespace="other"'), rule["alert"]
        assert rule["annotations"]["runbook_url"] == f"https://docs.northwind.test/alerts#{rule['alert'].lower()}"


def test_every_query_of_the_dashboard_parses(tmp_path: Path) -> None:
    queries = [query.replace("$__rate_interval", "5m") for query in dashboard_queries()]
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    check_rules({"groups": [{"name": "dashboard", "rules": rules}]}, tmp_path)


def test_the_chart_has_the_same_dashboard() -> None:
    [config_map] = of_kind(render("all-features"), "ConfigMap")
    assert json.loads(config_map["data"]["writgate.json"]) == json.loads(DASHBOARD.read_text())
