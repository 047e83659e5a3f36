"""A network namespace with nothing but loopback."""

import subprocess


class PrivateNetwork:
    """The MRAppMaster and the shuffle service listen on every interface, with no setting to stop them.

    Commands prefixed with `launcher` reach one another and nothing else.
    """

    def __init__(self) -> None:
        hold_open = "ip link set lo up && echo up && cat"
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--net", "sh", "-c", hold_open],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout is not None
        if self._holder.stdout.readline() != b"up\n":
            raise RuntimeError("The YARN test needs `unshare --map-root-user --net` to be allowed.")
        self.launcher = [
            "nsenter",
            f"--target={self._holder.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]

    def close(self) -> None:
        self._holder.communicate()
