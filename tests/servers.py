"""PostgreSQL and MariaDB servers for the tests."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

PASSWORD = "s3cret-w0rd"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def postgres():
    """The URL of a server of our own, on loopback."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("needs PostgreSQL's initdb")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "ann", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
        try:
            yield f"postgresql+psycopg://ann:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="module")
def mariadb():
    """The URL of a server of our own, on loopback. It is as lax as MySQL can be: Latin-1, and values cut to fit."""
    mariadbd = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if mariadbd is None:
        pytest.skip("needs MariaDB's mariadbd")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", "--skip-name-resolve"]
        options += ["--innodb-file-per-table=0", "--innodb-flush-method=nosync", "--innodb-stats-persistent=0"]
        options += ["--innodb-flush-log-at-trx-commit=0", "--debug-no-sync", *["--user=root"] * (os.geteuid() == 0)]
        subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
        Path(folder, "start.sql").write_text(
            f"GRANT ALL ON *.* TO ann@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--sql-mode="]
        log = Path(folder, "log.err")
        log.touch()
        with subprocess.Popen([mariadbd, *options, f"--init-file={folder}/start.sql", f"--log-error={log}"]) as server:
            try:
                while "ready for connections" not in log.read_text():
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.05)
                yield f"mysql+pymysql://ann:{PASSWORD}@127.0.0.1:{port}/mysql"
            finally:
                server.kill()


on_one_worker = pytest.mark.xdist_group("servers")
