"""A real MIT Kerberos KDC on loopback."""

import subprocess
from pathlib import Path

from harness.server import TIMEOUT_SECONDS, clean_environment
from harness.stores import Daemon, free_ports

REALM = "SPLITPLAN.TEST"


class Kdc(Daemon):
    """It knows `hdfs/localhost` and `HTTP/localhost`, and the user `etl`, whose tickets are short."""

    def __init__(self, folder: Path, ticket_seconds: int) -> None:
        [port] = free_ports(1)
        self.config = folder / "krb5.conf"
        self.config.write_text(f"""
[libdefaults]
    default_realm = {REALM}
    dns_canonicalize_hostname = false
    dns_lookup_kdc = false
    dns_lookup_realm = false
    rdns = false
    udp_preference_limit = 1
[realms]
    {REALM} = {{
        kdc = 127.0.0.1:{port}
        kdc_listen = 127.0.0.1:{port}
        kdc_tcp_listen = 127.0.0.1:{port}
        database_name = {folder}/principals
        key_stash_file = {folder}/stash
        max_renewable_life = 1h
    }}
[logging]
    kdc = FILE:{folder}/kdc.log
""")
        self._folder = folder
        self._env = {"KRB5_CONFIG": str(self.config), "KRB5_KDC_PROFILE": str(self.config)}
        self.service_keytab, self.user_keytab = folder / "service.keytab", folder / "user.keytab"
        self._run("kdb5_util", "create", "-s", "-P", "only-for-this-test")
        for service in ["hdfs/localhost", "HTTP/localhost"]:
            self._add(service, self.service_keytab)
        self._add("etl", self.user_keytab, "-maxlife", f"{ticket_seconds}s", "-maxrenewlife", "1h")
        self._start(folder, ["krb5kdc", "-n"], self._env, lambda: self.log_in(folder / "probe"))

    def _run(self, *command: str | Path) -> None:
        environment = {**clean_environment(), **self._env}
        subprocess.run(command, env=environment, check=True, capture_output=True, timeout=TIMEOUT_SECONDS)

    def _add(self, principal: str, keytab: Path, *options: str) -> None:
        self._run("kadmin.local", "addprinc", "-randkey", *options, principal)
        self._run("kadmin.local", "ktadd", "-k", keytab, principal)

    def log_in(self, cache: Path) -> None:
        """Puts a renewable ticket of `etl` in `cache`."""
        self._run("kinit", "-r", "1h", "-k", "-t", self.user_keytab, "-c", cache, "etl")

    def service_tickets(self) -> int:
        """How many tickets for WebHDFS `etl` has been given."""
        lines = (self._folder / "kdc.log").read_text().splitlines()
        return sum("ISSUE" in line and f"etl@{REALM} for HTTP/localhost" in line for line in lines)

    def hadoop_settings(self) -> dict[str, str]:
        keytab = str(self.service_keytab)
        return {
            "hadoop.security.authentication": "kerberos",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
            "hadoop.http.authentication.kerberos.keytab": keytab,
            "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
            "dfs.web.authentication.kerberos.keytab": keytab,
            "dfs.namenode.kerberos.principal": f"hdfs/localhost@{REALM}",
            "dfs.namenode.keytab.file": keytab,
            "dfs.datanode.kerberos.principal": f"hdfs/localhost@{REALM}",
            "dfs.datanode.keytab.file": keytab,
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "authentication",
            "ignore.secure.ports.for.testing": "true",
        }
