"""Stands in for a kubelet: runs the real binary with the arguments, environment and files of a rendered pod."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from project import Manifest
from servers import Servers, free_port, is_listening

# What the cluster holds, by kind, name and key.
Objects = dict[tuple[str, str, str], str]


class Pod:
    def __init__(self, template: Manifest, objects: Objects, servers: Servers) -> None:
        self.template = template
        [self.container] = template["spec"]["containers"]
        self._ports = {port["containerPort"]: free_port() for port in self.container.get("ports", [])}
        self._mounts = {
            mount["mountPath"]: self._mount(mount["name"], objects, servers.new_folder())
            for mount in self.container.get("volumeMounts", [])
        }
        self.environment = {each["name"]: self._value(each, objects) for each in self.container["env"]}
        self.process = servers.start(os.environ["WRITGATE_BINARY"], *self.container["args"], env=self.environment)

    def port(self, name: str) -> int:
        """Where the container's port of that name is on loopback."""
        [port] = [port for port in self.container["ports"] if port["name"] == name]
        return self._ports[port["containerPort"]]

    def wait_until_listening(self) -> None:
        self.process.wait_until(lambda: all(map(is_listening, self._ports.values())))

    def _mount(self, name: str, objects: Objects, folder: Path) -> Path:
        """As a kubelet lays it out, with each file a link into a hidden folder."""
        [volume] = [volume for volume in self.template["spec"]["volumes"] if volume["name"] == name]
        kind, name_field = ("secret", "secretName") if "secret" in volume else ("configMap", "name")
        (folder / "..data").mkdir()
        for item in volume[kind]["items"]:
            (folder / "..data" / item["path"]).write_text(objects[kind, volume[kind][name_field], item["key"]])
            (folder / item["path"]).symlink_to(f"..data/{item['path']}")
        return folder

    def _value(self, variable: Manifest, objects: Objects) -> str:
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        value: str = objects["secret", secret["name"], secret["key"]] if secret else variable["value"]
        if variable["name"].endswith("_LISTEN"):
            host, port = value.split(":")
            assert host == "0.0.0.0", "a probe comes from outside the pod"
            return f"127.0.0.1:{self._ports[int(port)]}"
        if variable["name"] == "OTEL_EXPORTER_OTLP_ENDPOINT":
            return urlsplit(value)._replace(netloc=f"127.0.0.1:{objects['service', 'collector', 'port']}").geturl()
        for path, folder in self._mounts.items():
            value = value.replace(path, str(folder))
        return value
