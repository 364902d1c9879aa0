"""Prompts are kept as templates, in templates/prompts."""

from pathlib import Path
from typing import Any

from django.template import Context, Engine

_engine = Engine(dirs=[str(Path(__file__).parents[1] / "templates" / "prompts")], autoescape=False)


def render(name: str, /, **values: Any) -> str:
    return _engine.get_template(f"{name}.md").render(Context(values, autoescape=False)).strip()
