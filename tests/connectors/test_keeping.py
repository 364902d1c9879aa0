from types import SimpleNamespace
from uuid import uuid4

from PIL import Image

from tests.files.making import saved
from turns.connectors.keeping import result_of
from turns.connectors.outcomes import File, Outcome


def test_a_picture_with_no_type_is_shown_and_an_svg_is_read_as_text(inline):
    call = SimpleNamespace(
        bot=inline.row, guest=inline.row.guest, record=SimpleNamespace(pk=uuid4())
    )
    drawing = File("plan", "image/svg+xml", b"<svg><text>Shelf 4</text></svg>")
    photo = File("photo", "", saved(Image.new("RGB", (8, 8)), "PNG"))
    result = result_of(call, "app", Outcome(files=[drawing, photo]))
    assert "Shelf 4" in result.text and "cannot be shown" not in result.text
    assert result.picture.media_type == "image/png"
