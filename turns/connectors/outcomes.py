"""What a server returned, sorted into text and files."""

import base64
import json
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import unquote

import pydantic
from mcp import types

_block = pydantic.TypeAdapter[types.ContentBlock](types.ContentBlock)


@dataclass(frozen=True)
class File:
    # As the server gave them, so either may be empty or hostile.
    name: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass
class Outcome:
    texts: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    has_links: bool = False
    failed: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.texts)

    def add_resource(self, part: types.TextResourceContents | types.BlobResourceContents) -> None:
        name = PurePosixPath(unquote(str(part.uri).partition("?")[0])).name
        if isinstance(part, types.TextResourceContents):
            data = part.text.encode(errors="replace")
            self.files.append(File(name, part.mime_type or "text/plain", data))
        else:
            self.add_file(name, part.mime_type or "", part.blob)

    def add_file(self, name: str, media_type: str, encoded: str) -> None:
        try:
            self.files.append(File(name, media_type, base64.b64decode(encoded)))
        except ValueError:
            self.texts.append("[A file that is not valid base64 was left out.]")


def readable(block: object) -> object:
    try:
        _block.validate_python(block, by_name=False)
    except pydantic.ValidationError:
        return {"type": "text", "text": "[A part that is not valid MCP was left out.]"}
    return block


def of_call(result: types.CallToolResult) -> Outcome:
    outcome = Outcome(failed=result.is_error)
    for block in result.content:
        match block:
            case types.TextContent():
                outcome.texts.append(block.text)
            case types.ImageContent() | types.AudioContent():
                outcome.add_file(block.type, block.mime_type, block.data)
            case types.ResourceLink():
                about = f" ({block.description})" if block.description else ""
                outcome.texts.append(f"{block.name}: {block.uri}{about}")
                outcome.has_links = True
            case types.EmbeddedResource():
                outcome.add_resource(block.resource)
    data = result.structured_content
    if data is not None and not any(_repeats(text, data) for text in outcome.texts):
        outcome.texts.append(json.dumps(data, ensure_ascii=False))
    return outcome


def of_resource(result: types.ReadResourceResult) -> Outcome:
    outcome = Outcome()
    for part in result.contents:
        outcome.add_resource(part)
    return outcome


def _repeats(text: str, data: object) -> bool:
    """Most servers send their data as text too. Some send only a line about it."""
    forms = [data]
    # What is not an object comes under one key, and a list's text comes an item at a time.
    if isinstance(data, dict) and len(data) == 1:
        [value] = data.values()
        forms += [value, *value[:1]] if isinstance(value, list) else [value]
    try:
        return text in forms or json.loads(text) in forms
    except (ValueError, RecursionError):
        return False
