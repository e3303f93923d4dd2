"""redis-cli and redis-benchmark, from the Redis install that CINNABAR_REDIS names."""

import os
import subprocess
from pathlib import Path


def run(tool: str, port: int, *args: str, stdin: str = "") -> str:
    program = Path(os.environ["CINNABAR_REDIS"], "bin", tool)
    command = [str(program), "-h", "127.0.0.1", "-p", str(port), *args]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, check=True, timeout=120
    )
    return done.stdout + done.stderr


def test_redis_cli_pipes_and_scans(port: int) -> None:
    commands = "".join(f"SET key:{number} {number}\r\n" for number in range(5000))
    assert "errors: 0, replies: 5000" in run(
        "redis-cli", port, "--pipe", stdin=commands
    )
    assert len(set(run("redis-cli", port, "--scan").split())) == 5000
    assert run("redis-cli", port, "-3", "GET", "key:42") == "42\n"


def test_redis_benchmark_runs_its_whole_suite(port: int) -> None:
    report = run("redis-benchmark", port, "-n", "800", "-c", "4", "-P", "4", "--csv")
    assert '"SET"' in report and '"LRANGE_600' in report and '"XADD"' in report
    assert "WARNING" not in report and "Error" not in report
    assert int(run("redis-cli", port, "GET", "counter:__rand_int__")) >= 800
