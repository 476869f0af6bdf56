"""Private servers on loopback, which end with the test that started them."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from project import run

PATIENCE_SECONDS = 60
given_ports: set[int] = set()


def free_port() -> int:
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port: int = listener.getsockname()[1]
        if port not in given_ports:
            given_ports.add(port)
            return port


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def get(port: int, path: str) -> tuple[int, str]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=10) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


class Process:
    def __init__(self, command: list[str], log: Path, stop_with: signal.Signals, **options: Any) -> None:
        self.name, self.log, self.stop_with = command[0], log, stop_with
        with log.open("w") as output:
            self.child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_ready():
            is_hopeful = self.child.poll() is None and time.monotonic() < deadline
            assert is_hopeful, f"{self.name} did not become ready:\n{self.log.read_text()[-3000:]}"
            time.sleep(0.05)

    def stop(self) -> int:
        self.child.send_signal(self.stop_with)
        try:
            return self.child.wait(PATIENCE_SECONDS)
        finally:
            self.child.kill()


class Servers(ExitStack):
    """A scratch folder, with an authority and a certificate for 127.0.0.1, and whatever is started in it."""

    def __init__(self) -> None:
        super().__init__()
        # Not under TMPDIR, which the user that Postgres runs as may be unable to reach.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="writgate-deploy-", dir="/tmp")))
        self.folder.chmod(0o711)
        self.authority, self.certificate, self.key = (self.folder / name for name in ("ca.crt", "tls.crt", "tls.key"))
        # With a configuration of its own, since what the system's adds to a certificate varies.
        (self.folder / "openssl.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
        for command in (
            "req -x509 -newkey rsa:2048 -nodes -config openssl.cnf -subj /CN=authority -keyout ca.key -out ca.crt"
            " -addext basicConstraints=critical,CA:TRUE",
            "req -newkey rsa:2048 -nodes -config openssl.cnf -subj /CN=server -keyout tls.key -out tls.csr",
            "x509 -req -sha256 -in tls.csr -CA ca.crt -CAkey ca.key -set_serial 2 -extfile /dev/stdin -out tls.crt",
        ):
            run("openssl", *command.split(), cwd=self.folder, input="subjectAltName = IP:127.0.0.1\n")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def start(self, *command: object, stop_with: signal.Signals = signal.SIGTERM, **options: Any) -> Process:
        process = Process([str(word) for word in command], self.new_folder() / "log", stop_with, **options)
        self.callback(process.stop)
        return process

    def postgres(self) -> int:
        """It takes connections with and without TLS."""
        home, port, binaries = self.new_folder(), free_port(), postgres_binaries()
        options: dict[str, Any] = {"cwd": home, "env": {"LC_ALL": "C"}}
        key = Path(shutil.copy(self.key, home))
        key.chmod(0o600)
        certificate = shutil.copy(self.certificate, home)
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            user = pwd.getpwnam("nobody")
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (home, key, certificate):
                os.chown(path, user.pw_uid, user.pw_gid)
        run(binaries / "initdb", "-D", "data", "-U", "writgate", "-A", "trust", "-E", "UTF8", "--no-sync", **options)
        flags = f"-D data -h 127.0.0.1 -p {port} -k {home} -N 300 -l --ssl_cert_file={certificate} --ssl_key_file={key}"
        process = self.start(binaries / "postgres", *flags.split(), stop_with=signal.SIGQUIT, **options)
        process.wait_until(lambda: "ready to accept connections" in process.log.read_text())
        return port

    def redis(self) -> int:
        """The port of a sentinel, whose master `writgate` takes only TLS."""
        master, sentinel = free_port(), free_port()
        tls = f"tls-cert-file {self.certificate}\ntls-key-file {self.key}\ntls-ca-cert-file {self.authority}\n"
        watching = f"port {sentinel}\ntls-replication yes\nsentinel monitor writgate 127.0.0.1 {master} 1"
        self._redis(master, f'{tls}port 0\ntls-port {master}\ntls-auth-clients no\nsave ""')
        self._redis(sentinel, tls + watching, "--sentinel")
        return sentinel

    def _redis(self, port: int, settings: str, *flags: str) -> None:
        file = self.new_folder() / "redis.conf"
        file.write_text(f"bind 127.0.0.1\n{settings}\n")
        program = shutil.which("redis-server") or "valkey-server"
        self.start(program, file, *flags, cwd=file.parent).wait_until(lambda: is_listening(port))


def postgres_binaries() -> Path:
    installed = ("usr/lib/postgresql/*", "usr/pgsql-*", "opt/homebrew/opt/postgresql*", "usr/local/opt/postgresql*")
    initdb = shutil.which("initdb", path=os.environ.get("WRITGATE_POSTGRES_BIN") or None)
    if initdb:
        return Path(initdb).resolve().parent
    return next(file.parent for pattern in installed for file in sorted(Path("/").glob(f"{pattern}/bin/initdb"))[::-1])
