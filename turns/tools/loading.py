"""Tools that a request had no room to describe."""

from collections.abc import Iterable

from pydantic import Field

from policy.catalog import Category
from turns.calls import registry
from turns.calls.loading import MAX_CONNECTOR_TOOLS
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Tool, Words, tool
from turns.engine import prompt
from turns.llm import providers

MAX_DESCRIBED = 12
SUMMARY_CHARS = 100


class LoadTools(Arguments):
    """Load more of your tools by name, to call them next. Any other word searches them."""

    names: list[Words] = Field(min_length=1, max_length=MAX_CONNECTOR_TOOLS)


@tool(category=Category.CONTEXT, after_crash=Recovery.ATOMIC)
def load_tools(call: LiveCall, args: LoadTools) -> Result:
    turn, context = call.turn, call.turn.context
    assert context, "only a turn that has ended has no context"
    tools = {one.name: one for one in registry.offered(turn) if one.name in turn.tools}
    wanted = dict.fromkeys(name.strip() for name in args.names)
    known = [name for name in wanted if name in tools]
    lines = [_search(words, tools.values()) for words in wanted if words not in tools]
    if not known:
        return Result("\n".join(lines))
    # A changed list costs one miss of the prompt cache, and the reasoning that signed the old one.
    context.refresh_from_db(fields=["preamble"])  # This may be a second try, after a rollback.
    built = prompt.build(turn, providers.cached().model(context.model), load=known)
    prompt.apply(context, built)
    if loaded := [name for name in known if name in built.described]:
        lines.insert(0, f"Loaded: {', '.join(loaded)}.")
    if too_large := [name for name in known if name not in loaded]:
        lines.append(f"Your context has no room for {', '.join(too_large)}.")
    return Result("\n".join(lines), is_error=not loaded)


def _search(words: str, tools: Iterable[Tool]) -> str:
    terms = words.casefold().split()
    found = [
        one
        for one in tools
        if all(term in f"{one.name} {one.description}".casefold() for term in terms)
    ]
    if not found:
        return f"No tool is named or mentions {words}."
    found.sort(key=lambda one: not all(term in one.name.casefold() for term in terms))
    lines = [f"- {one.name}: {one.description[:SUMMARY_CHARS]}" for one in found[:MAX_DESCRIBED]]
    if more := found[MAX_DESCRIBED:]:
        lines.append(f"And {len(more)} more: {', '.join(one.name for one in more)}")
    return "\n".join([f"Tools that mention {words}, to load by name:", *lines])
