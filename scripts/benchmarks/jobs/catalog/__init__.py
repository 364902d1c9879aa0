"""The jobs. Every subclass of `Job` in a module here is one."""

import pkgutil
from importlib import import_module

from scripts.benchmarks.jobs.job import Job


def all_jobs() -> dict[str, type[Job]]:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return {job.name: job for job in Job.__subclasses__()}
