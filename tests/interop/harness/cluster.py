"""A real HDFS cluster on loopback."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import Json
from harness.jvm import SHADED_HADOOP, Jvm


class Cluster:
    """Four DataNodes on two racks.

    Their host names are 127.0.0.11 to 127.0.0.14, which is where WebHDFS redirects reads. The NameNode
    sees each at the IP address 127.0.0.1, so topology paths and fsck tell them apart by port alone.
    """

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, str],
        *,
        hadoop: Path = SHADED_HADOOP,
        launcher: Sequence[str] = (),
    ) -> None:
        self._folder = folder
        self._jvm = Jvm(
            "Cluster", str(folder), json.dumps(settings), folder=folder, hadoop=hadoop, launcher=launcher
        )
        described = self._jvm.call("describe")
        self.authority: str = described["authority"]
        self.webhdfs: str = described["webhdfs"]
        self.user: str = described["user"]
        self.racks: dict[str, str] = described["racks"]

    def uri(self, path: str) -> str:
        return f"hdfs://{self.authority}{path}"

    def server_flags(self) -> list[str]:
        """The `splitplan serve` flags that open this cluster to jobs."""
        config = self._folder / "splitplan.toml"
        config.write_text(
            f'[hdfs."{self.authority}"]\nnamenodes = ["{self.webhdfs}"]\nuser = "{self.user}"\n'
        )
        return ["--config", str(config), "--allow", self.uri("/")]

    def create(
        self,
        path: str,
        data: bytes,
        *,
        block_size: int = 1 << 20,
        replication: int = 2,
        erasure_coded: bool = False,
        leave_open: bool = False,
        flush: bool = True,
    ) -> None:
        """Writes a file and its parents. `block_size` is a multiple of 512, or of 1 MiB if erasure-coded."""
        self._jvm.call(
            "create",
            path=path,
            data=base64.b64encode(data).decode(),
            block_size=block_size,
            replication=replication,
            erasure_coded=erasure_coded,
            leave_open=leave_open,
            flush=flush,
        )

    def stop_datanode(self, host: str) -> None:
        """The NameNode goes on sending readers there."""
        assert self._jvm.call("stop_datanode", host=host)

    def shell(self, *args: str) -> str:
        """What `hdfs dfs ARGS` prints, such as for `-ls -R /data`, `-mkdir`, `-chmod` or `-cat`."""
        return str(self._jvm.call("shell", args=args))

    def fsck(self, path: str, *extra_flags: str) -> str:
        """What `hdfs fsck PATH -files -blocks -locations -racks` prints."""
        flags = ["-files", "-blocks", "-locations", "-racks", *extra_flags]
        return str(self._jvm.call("fsck", args=[path, *flags]))

    def plan(self, spec: Json) -> Json:
        """Hadoop's plan, as from `Hadoop.plan`, for a spec whose `inputs` are hdfs:// URIs."""
        answer: Json = self._jvm.call("plan", spec=spec)
        return answer

    def start_yarn(self) -> Path:
        """Returns the site file that sends a job to this cluster. Needs the unshaded Hadoop."""
        return Path(self._jvm.call("start_yarn", site=str(self._folder / "site.xml")))

    def close(self) -> None:
        self._jvm.close()
