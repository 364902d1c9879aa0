import logging
from importlib import import_module
from typing import Any

from celery import signals
from django.apps import AppConfig


class OperationsConfig(AppConfig):
    name = "botsite.operations"

    def ready(self) -> None:
        import_module("botsite.operations.broker")
        require_keys = import_module("botsite.operations.keys").require_readable_to_start
        # By signal, so that Celery's own commands refuse to start too.
        for starting in (signals.worker_init, signals.beat_init):
            starting.connect(lambda **_: require_keys(), weak=False)
        # Logging is set up before the engine can be imported, so its records learn of turns here.
        current_turn = import_module("turns.engine.steps").current_turn

        def make_record(*arguments: Any, **options: Any) -> logging.LogRecord:
            record = logging.LogRecord(*arguments, **options)
            record.step_of = current_turn.get()
            return record

        logging.setLogRecordFactory(make_record)
        # Otherwise a library's warning would be a line of plain text among the JSON.
        logging.captureWarnings(True)
