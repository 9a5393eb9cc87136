"""What every test may use: a real, throwaway Postgres, and Hypothesis without chance."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from psycopg.conninfo import conninfo_to_dict

PROGRAMS = Path(__file__).parent.parent / ".dev/tools/bin"
SERVER_OPTIONS = ["--listen_addresses=", "--fsync=off", "--max_connections=200", "--timezone=UTC"]

# A shell's background job ignores SIGINT, and so would the programs to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules happen to be imported, which no seed fixes.
providers._get_local_constants = lambda: providers._local_constants


def unprivileged(folder: Path) -> tuple[list[str], dict[str, Any]]:
    """A command prefix and Popen options under which Postgres, which refuses root, can work in `folder`."""
    if os.geteuid() != 0:
        return [], {}
    nobody = pwd.getpwnam("nobody")
    options: dict[str, Any] = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    if subprocess.run(["test", "-x", PROGRAMS / "postgres"], **options).returncode == 0:
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        return [], options
    # The checkout is in a folder that only root may enter: keep root's files, under another uid.
    return ["unshare", f"--map-user={nobody.pw_uid}"], {}


def wait_until_up(uri: str, server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            psycopg.connect(uri).close()
            return
        except psycopg.OperationalError:
            time.sleep(0.05)
    pytest.fail(f"Postgres did not start:\n{log.read_text()}")


@pytest.fixture(scope="session")
def postgres_uri() -> Iterator[str]:
    """The superuser's way into a server of this test process's own."""
    if not (PROGRAMS / "postgres").exists():
        pytest.fail(f"There is no Postgres in {PROGRAMS}. Run `make tools`.")
    folder = Path(tempfile.mkdtemp(prefix="kubefirm-pg-"))  # tmp_path is too long for a socket
    prefix, options = unprivileged(folder)
    options |= {"cwd": folder, "env": {"PATH": os.defpath, "LC_ALL": "C", "PGDATA": str(folder / "data")}}
    initdb = [*prefix, PROGRAMS / "initdb", "--username=postgres", "--auth=trust", "-E", "UTF8", "--no-sync"]
    subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
    log = folder / "log"
    with log.open("wb") as output:
        command = [*prefix, PROGRAMS / "postgres", "-k", folder, *SERVER_OPTIONS]
        server = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        uri = f"postgresql://postgres@/postgres?host={quote(str(folder))}"
        wait_until_up(uri, server, log)
        yield uri
    finally:
        server.send_signal(signal.SIGQUIT)
        server.wait()
        shutil.rmtree(folder)


def add_pgvector(postgres_uri: str, database: str) -> None:
    """What a superuser has to do once."""
    with psycopg.connect(postgres_uri, dbname=database, autocommit=True) as admin:
        admin.execute("create extension if not exists vector")


@pytest.fixture
def database_uri(postgres_uri: str) -> Iterator[str]:
    """An empty database, as a managed service gives it: its owner is no superuser and creates no roles."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres_uri, autocommit=True) as admin:
        admin.execute(f"create role {name} login")
        admin.execute(f"create database {name} owner {name}")
        add_pgvector(postgres_uri, name)
        yield f"postgresql://{name}@/{name}?host={quote(str(conninfo_to_dict(postgres_uri)['host']))}"
        admin.execute(f"drop database {name} with (force)")


@pytest.fixture
def read_only(postgres_uri: str) -> Callable[[], AbstractContextManager[None]]:
    """Demotes the whole server for a while. Its sessions stay open."""

    def switch(setting: str) -> None:
        with psycopg.connect(postgres_uri, autocommit=True) as admin:
            admin.execute(f"alter system set default_transaction_read_only = {setting}")
            admin.execute("select pg_reload_conf()")
            while admin.execute("show default_transaction_read_only").fetchone() != (setting,):
                time.sleep(0.01)

    @contextmanager
    def demoted() -> Iterator[None]:
        switch("on")
        try:
            yield
        finally:
            switch("off")

    return demoted
