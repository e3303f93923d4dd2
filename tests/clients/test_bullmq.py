"""BullMQ's queues, workers and flows. The checks are in bullmq/jobs.ts."""

import subprocess
from pathlib import Path


def test_plain_delayed_retried_and_failing_jobs(port: int) -> None:
    program = Path(__file__).parent / "bullmq" / "build" / "jobs.js"
    subprocess.run(["node", program, str(port)], check=True, timeout=120)
