"""Real object stores on loopback, filled through their vendors' own clients."""

import base64
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import boto3  # type: ignore[import-untyped]
from azure.storage.blob import BlobServiceClient
from botocore.config import Config  # type: ignore[import-untyped]

from harness import INTEROP
from harness.server import TIMEOUT_SECONDS, clean_environment

TOOLS = INTEROP / ".tools"
SEAWEEDFS = "seaweedfs=4.18"
# The last release that runs on Node.js 20.
AZURITE = "azurite@3.35.0"


def _conda_program(program: str, package: str) -> Path:
    prefix = TOOLS / package.partition("=")[0]
    if not (prefix / "bin" / program).exists():
        if not shutil.which("micromamba"):
            raise RuntimeError(f"Install micromamba, or put `{program}` in {prefix / 'bin'}.")
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", prefix, package], check=True)
    return prefix / "bin" / program


def _azurite_command() -> list[str]:
    on_path = shutil.which("npm") and shutil.which("node")
    node = Path(on_path) if on_path else _conda_program("node", "nodejs=20")
    prefix = TOOLS / "azurite"
    script = prefix / "node_modules" / ".bin" / "azurite-blob"
    if not script.exists():
        npm = shutil.which("npm") or node.with_name("npm")
        install = ["install", "--no-audit", "--no-fund", "--ignore-scripts", "--silent"]
        environment = clean_environment()
        environment["PATH"] += f":{node.parent}"
        subprocess.run([npm, *install, "--prefix", prefix, AZURITE], check=True, env=environment)
    return [str(node), str(script)]


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class Daemon:
    def _start(
        self, folder: Path, command: Sequence[str], env: Mapping[str, str], prepare: Callable[[], object]
    ) -> None:
        """Starts `command` and repeats `prepare` until the store is up and lets it through."""
        log = folder / "store.log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command, cwd=folder, env={**clean_environment(), **env}, stdout=output, stderr=output
            )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                prepare()
                return
            except Exception as failure:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    self.close()
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-4000:]}") from failure
                time.sleep(0.5)

    def close(self) -> None:
        # Nothing in it is worth a slow, orderly stop.
        self._process.kill()
        self._process.wait()


class SeaweedFs(Daemon):
    """An S3 server with two buckets: `private`, which needs the keys, and `public`."""

    ACCESS_KEY = "interop-access-key"
    SECRET_KEY = "interop-secret-key"

    def __init__(self, folder: Path) -> None:
        keys = [{"accessKey": self.ACCESS_KEY, "secretKey": self.SECRET_KEY}]
        identities = [
            {"name": "owner", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]},
            {"name": "anonymous", "actions": ["Read:public", "List:public"]},
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        listeners = [
            f"{part}.port{kind}" for part in ["master", "volume", "filer", "s3"] for kind in ["", ".grpc"]
        ]
        ports = dict(zip(listeners, free_ports(len(listeners)), strict=True))
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self._s3 = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=self.ACCESS_KEY,
            aws_secret_access_key=self.SECRET_KEY,
            config=Config(defaults_mode="legacy", proxies={}, retries={"max_attempts": 1}),
        )
        command = [str(_conda_program("weed", SEAWEEDFS)), "server", "-dir=.", "-ip=127.0.0.1"]
        command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=64MiB"]
        command += [f"-{listener}={port}" for listener, port in ports.items()]
        self._start(folder, command, {}, self._make_buckets)

    def _make_buckets(self) -> None:
        made = {bucket["Name"] for bucket in self._s3.list_buckets()["Buckets"]}
        for bucket in {"private", "public"} - made:
            self._s3.create_bucket(Bucket=bucket)
        self.put("private", "ready", b"a volume can be written")

    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": self.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET_KEY,
        }

    def put(self, bucket: str, key: str, data: bytes) -> None:
        self._s3.put_object(Bucket=bucket, Key=key, Body=data)


class Azurite(Daemon):
    """Azure's own emulator, with the one container `data`."""

    ACCOUNT = "interop"
    KEY = base64.b64encode(b"interop-account-key").decode()
    ROOT = f"abfss://data@{ACCOUNT}.dfs.core.windows.net"

    def __init__(self, folder: Path) -> None:
        [port] = free_ports(1)
        self.endpoint = f"http://127.0.0.1:{port}/{self.ACCOUNT}"
        credential = {"account_name": self.ACCOUNT, "account_key": self.KEY}
        service = BlobServiceClient(self.endpoint, credential, retry_total=0, use_env_settings=False)
        self._container = service.get_container_client("data")
        command = [*_azurite_command(), "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"]
        command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
        accounts = {"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.KEY}"}
        self._start(folder, command, accounts, self._container.create_container)

    def config(self, key: str = KEY) -> str:
        return f'[azure]\ncredentials = "static"\nendpoint = "{self.endpoint}"\naccess_key = "{key}"\n'

    def put(self, key: str, data: bytes, metadata: dict[str, str] | None = None) -> None:
        self._container.upload_blob(key, data, overwrite=True, metadata=metadata)
