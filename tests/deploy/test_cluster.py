"""The chart on a real kube-apiserver and etcd. There is no kubelet, so pods are admitted and never run."""

import json
import os
import secrets
import signal
import subprocess
from collections.abc import Iterator
from typing import Any

import pytest
from project import CHART, VALUES, Manifest, pod_templates, render, run
from servers import Process, Servers, free_port, is_listening


class Cluster:
    def __init__(self, servers: Servers) -> None:
        self.servers = servers
        port, token, folder = free_port(), secrets.token_hex(), servers.new_folder()
        (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
        flags = f"""
            --etcd-servers={self._etcd()} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
            --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24
            --tls-cert-file={servers.certificate} --tls-private-key-file={servers.key}
            --token-auth-file={folder}/tokens --authorization-mode=RBAC --service-account-issuer=writgate
            --service-account-key-file={servers.key} --service-account-signing-key-file={servers.key}
        """
        server = servers.start("kube-apiserver", *flags.split(), stop_with=signal.SIGKILL)
        # None of the user's own settings, so that nothing can reach a real cluster.
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": str(folder / "config")}
        address = [f"--server=https://127.0.0.1:{port}", f"--certificate-authority={servers.authority}"]
        self.kubectl("config", "set-cluster", "test", *address)
        self.kubectl("config", "set-credentials", "test", f"--token={token}")
        self.kubectl("config", "set-context", "test", "--cluster=test", "--user=test")
        self.kubectl("config", "use-context", "test")
        server.wait_until(lambda: is_listening(port) and self.can("get", "--raw", "/readyz"))

    def _etcd(self) -> str:
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        flags = f"""
            --data-dir={self.servers.new_folder()} --listen-client-urls={client} --advertise-client-urls={client}
            --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}
        """
        self.servers.start("etcd", *flags.split(), stop_with=signal.SIGKILL)
        return client

    def kubectl(self, *arguments: str, **options: Any) -> str:
        return run("kubectl", *arguments, env=self.environment, **options)

    def can(self, *arguments: str) -> bool:
        return subprocess.run(["kubectl", *arguments], env=self.environment, capture_output=True).returncode == 0

    def create(self, manifest: Manifest, *options: str) -> None:
        self.kubectl("create", "--warnings-as-errors", "--filename", "-", *options, input=json.dumps(manifest))

    def helm(self, *arguments: object) -> Process:
        return self.servers.start("helm", *arguments, env=self.environment)

    def finish_job(self, namespace: str, name: str) -> None:
        """Does what the job controller would."""
        time = "2027-01-01T00:00:00Z"
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        patch = {"status": {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}}
        self.kubectl("-n", namespace, "patch", "job", name, "--subresource=status", "--patch", json.dumps(patch))


def stand_in_definition(kind: str) -> Manifest:
    """Of one of the Prometheus Operator's resources. It takes any contents."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster() -> Iterator[Cluster]:
    with Servers() as servers:
        cluster = Cluster(servers)
        for kind in ("ServiceMonitor", "PrometheusRule"):
            cluster.create(stand_in_definition(kind))
        cluster.kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
        cluster.kubectl("create", "priorityclass", "writgate")
        yield cluster


def restricted_namespace(cluster: Cluster, name: str) -> str:
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    for account in ("default", "writgate"):
        cluster.kubectl("-n", name, "create", "serviceaccount", account)
    return name


def create_pod(cluster: Cluster, namespace: str, name: str, template: Manifest) -> None:
    metadata = template["metadata"] | {"name": name, "namespace": namespace}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})


def release(cluster: Cluster, namespace: str, values: str) -> None:
    helm = cluster.helm("upgrade", "--install", "writgate", CHART, "-n", namespace, "--values", VALUES[values])
    helm.wait_until(lambda: cluster.can("-n", namespace, "get", "job", "writgate-migration"))
    cluster.finish_job(namespace, "writgate-migration")
    assert helm.child.wait(60) == 0, helm.log.read_text()
    assert "warning" not in helm.log.read_text().lower(), helm.log.read_text()


def test_it_installs_upgrades_and_uninstalls(cluster: Cluster) -> None:
    namespace = restricted_namespace(cluster, "releases")
    for values in ("default", "all-features", "default"):
        release(cluster, namespace, values)
    assert cluster.helm("uninstall", "writgate", "-n", namespace).child.wait(60) == 0
    kinds = "deployments,jobs,services,networkpolicies,poddisruptionbudgets,servicemonitors"
    assert cluster.kubectl("-n", namespace, "get", kinds, "--output=name") == ""


@pytest.mark.parametrize("values", VALUES)
def test_no_field_is_unknown_and_every_pod_is_admitted(cluster: Cluster, values: str) -> None:
    namespace = restricted_namespace(cluster, f"with-{values}")
    cluster.create({"apiVersion": "v1", "kind": "List", "items": render(values)}, "-n", namespace, "--validate=strict")
    for name, template in pod_templates(render(values)).items():
        create_pod(cluster, namespace, name, template)


def test_the_namespace_refuses_a_pod_that_is_not_restricted(cluster: Cluster) -> None:
    template = pod_templates(render("default", "--set", "pods.securityContext.runAsNonRoot=false"))["api"]
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        create_pod(cluster, restricted_namespace(cluster, "control"), "api", template)
