"""How Bedrock and Vertex wrap the Messages API."""

import base64
import json
import re
import struct
from zlib import crc32

from tests.harness.messages_rules import require

MODEL_IN_PATH = re.compile(r"/models?/([^/:]+)(:streamRawPredict|/invoke-with-response-stream)$")


def as_messages_body(path, body):
    """Return the request as Anthropic's own API would have got it."""
    if found := MODEL_IN_PATH.search(path):
        require(body.pop("anthropic_version", None), "anthropic_version is required")
        require(not body.keys() & {"model", "cache_control"}, "extra inputs are not permitted")
        return body | {"model": found[1], "stream": True}
    require(path in ("/v1/messages", "/anthropic/v1/messages"), f"no route {path}")
    return body


def aws_frame(event):
    """One message of an AWS event stream."""
    named = {b":message-type": b"event", b":event-type": b"chunk"}
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in named.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return message + struct.pack(">I", crc32(message))
