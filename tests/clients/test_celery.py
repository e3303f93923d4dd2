"""A real Celery worker, with the server as its broker and its result store."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
import redis
from celery import Celery, chord

PATIENCE = 120


@pytest.fixture
def app(port: int) -> Iterator[Celery]:
    url = f"redis://127.0.0.1:{port}/0"
    command = [sys.executable, "-m", "celery", "--app=celery_app", "worker"]
    command += ["--concurrency=2", "--without-mingle"]
    environment = {**os.environ, "CELERY_URL": url, "C_FORCE_ROOT": "1"}
    with subprocess.Popen(
        command, cwd=Path(__file__).parent, env=environment
    ) as worker:
        with Celery(broker=url, backend=url) as client:
            yield client
        worker.terminate()


def test_plain_delayed_retried_and_failing_jobs(app: Celery, port: int) -> None:
    sums = [app.send_task("add", (number, 1)) for number in range(50)]
    assert [job.get(PATIENCE) for job in sums] == list(range(1, 51))

    sent = time.time()
    delayed = app.send_task("clock", countdown=1)
    retried = app.send_task("flaky", (2,))
    failing = app.send_task("flaky", (9,))
    parts = [app.signature("add", (number, number)) for number in range(10)]
    joined = chord(parts, app.signature("total"), app=app).delay()

    assert delayed.get(PATIENCE) >= sent + 1
    assert retried.get(PATIENCE) == 2
    with pytest.raises(ValueError, match="not yet"):
        failing.get(PATIENCE)
    assert failing.state == "FAILURE"
    assert joined.get(PATIENCE) == 90
    assert len(app.control.ping(timeout=PATIENCE, limit=1)) == 1
    with redis.Redis(port=port) as client:
        assert client.llen("celery") == 0
