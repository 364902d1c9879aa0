"""Reading whatever is at a path in the guest: text, a document, a picture or a folder."""

from pydantic import Field

from guests import files
from policy.catalog import Category
from turns.base.decoding import encoding_of
from turns.base.errors import CallFailed
from turns.calls.tool import Arguments, LiveCall, Needs, Recovery, Result, Words, tool
from turns.documents import kinds
from turns.documents.reading import MAX_DOCUMENT_BYTES, read_document
from turns.models.secrets import SECRET_CHARS
from turns.secrets import vault

# A larger text file stays in the guest, and only the lines that were asked for come over.
MAX_WHOLE_BYTES = 8 * 2**20
MAX_PART_CHARS = 2**20
LARGE_FILE_LINES = 50
FOLDER_LINES = 150


class Read(Arguments):
    """Read text, PDF, Word, Excel or PowerPoint (`limit` lines from line `offset`), see a
    picture, or list a folder. `page` shows that page of a document as a picture."""

    path: Words
    offset: int = Field(1, ge=0)
    limit: int | None = Field(None, ge=1)
    page: int | None = Field(None, ge=1)

    @property
    def skip(self) -> int:
        return max(self.offset - 1, 0)


@tool(
    category=Category.FILES,
    needs=Needs.COMPUTER,
    after_crash=Recovery.REPEAT,
    doing=lambda args: f"Reading {args.path}",
)
def read(call: LiveCall, args: Read) -> Result:
    entry, data = files.head(call.guest, args.path, max_bytes=MAX_WHOLE_BYTES, check=call.check)
    if entry.is_folder:
        return Result(_folder(call, args))
    is_whole = len(data) < MAX_WHOLE_BYTES
    if kinds.is_document(data):
        if not is_whole:
            data = files.read(call.guest, args.path, max_bytes=MAX_DOCUMENT_BYTES, check=call.check)
        text, picture = read_document(call.guest, args.path, data, args.page, call.check)
        if picture:
            return Result(f"{args.path} {text}".strip(), picture=picture)
        return Result(_chosen_lines(text, args) or "(It has no text.)")

    encoding = encoding_of(data)
    text = data.decode(encoding, errors="replace")
    if kind := kinds.binary_type(data, text):
        raise CallFailed(
            f"{args.path} is {kind}, {entry.size:,} bytes. `read` cannot show it: "
            "use a program in `shell`."
        )
    text = _chosen_lines(text, args) if is_whole else _part(call, args, encoding, entry.size)
    note = "" if encoding.startswith("utf-8") else f"\n[Decoded as {encoding}.]"
    return Result((text or "(It is empty.)") + note)


def _chosen_lines(text: str, args: Read) -> str:
    if "\n" not in text:
        text = text.replace("\r", "\n")  # As a Mac's Excel saves CSV.
    if not (text and (args.skip or args.limit)):
        return text
    lines = text.removesuffix("\n").split("\n")
    if args.skip >= len(lines):
        raise CallFailed(f"{args.path} has only {len(lines):,} lines.")
    return "\n".join(lines[args.skip :][: args.limit]) or "\n"


def _part(call: LiveCall, args: Read, encoding: str, size: int) -> str:
    skipped, text = files.text_from(
        call.guest, args.path, encoding, skip=args.skip, max_chars=MAX_PART_CHARS, check=call.check
    )
    if not text:
        raise CallFailed(f"{args.path} has only {skipped:,} lines.")
    lines, is_cut = text.removesuffix("\n").split("\n"), len(text) == MAX_PART_CHARS
    if is_cut and len(lines) == 1:
        # The cut may fall inside a secret, and masking would not know the half that is left.
        start = vault.masked(call.bot, text)[: -4 * SECRET_CHARS]
        return f"{start}\n[Line {skipped + 1:,} goes on. Use `shell` for the rest of it.]"
    shown = (lines[:-1] if is_cut else lines)[: args.limit or LARGE_FILE_LINES]
    last = skipped + len(shown)
    if len(shown) not in (len(lines), args.limit):
        shown.append(
            f"[Lines {skipped + 1:,} to {last:,} of a file of {size:,} bytes. Go on with "
            f"offset={last + 1}, or use grep or tail in `shell`.]"
        )
    return "\n".join(shown)


def _folder(call: LiveCall, args: Read) -> str:
    entries = files.listing(call.guest, args.path, check=call.check)
    entries.sort(key=lambda entry: (not entry.is_folder, entry.name.casefold()))
    shown = entries[args.skip :][: args.limit or FOLDER_LINES]
    lines = [f"{args.path} is a folder with {len(entries):,} entries.", *map(_listed, shown)]
    if (last := args.skip + len(shown)) < len(entries):
        lines.append(f"[Go on with offset={last + 1}.]")
    return "\n".join(lines)


def _listed(entry: files.Entry) -> str:
    name = entry.name if entry.name.isprintable() else repr(entry.name)
    if entry.is_folder:
        return f"{name}/"
    return f"{name} ({entry.size:,} bytes, {entry.modified:%Y-%m-%d})"
