"""The tasks of test_celery.py. Its broker and its result store are at CELERY_URL."""

import os
import time

from celery import Celery, Task

app = Celery(broker=os.environ["CELERY_URL"], backend=os.environ["CELERY_URL"])


@app.task(name="add")
def add(left: int, right: int) -> int:
    return left + right


@app.task(name="total")
def total(numbers: list[int]) -> int:
    return sum(numbers)


@app.task(name="clock")
def clock() -> float:
    return time.time()


@app.task(name="flaky", bind=True, max_retries=3, default_retry_delay=0.1)
def flaky(task: Task, failures: int) -> int:
    """Fails that many times, and then says how often it was retried."""
    if task.request.retries < failures:
        raise task.retry(exc=ValueError("not yet"))
    return int(task.request.retries)
