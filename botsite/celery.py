"""The Celery app. The database is the truth, and Redis only wakes workers."""

import os

from celery import Celery, signals
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "botsite.settings")

app = Celery("botsite", broker=settings.BROKER_URL)
app.conf.update(
    task_ignore_result=True,
    # The sweep sends again whatever is lost, so a publisher gives up at once.
    task_publish_retry=False,
    broker_connection_timeout=2,
    broker_pool_acquire_timeout=2,
    broker_transport_options={
        "max_retries": 0,
        "socket_timeout": 2,
        "socket_connect_timeout": 2,
        # Redis need not keep a copy of each message until its worker is done with it.
        "ack_emulation": False,
        "priority_steps": [0],
    },
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    # A Redis that is full, or has become a replica, answers with errors. The worker waits it out.
    broker_channel_error_retry=True,
    # A step that no slot is free for stays in Redis, for another worker and for the metrics.
    worker_disable_prefetch=True,
    # A step gives its connection back to the pool itself. SQLite's is costly to open, and is kept.
    CELERY_DB_REUSE_MAX=10**9,
    beat_scheduler="botsite.beat:ChoreScheduler",
)
app.set_default()
app.autodiscover_tasks()


@signals.setup_logging.connect
def keep_django_logging(**_: object) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
