"""Tools that a request had no room to describe."""

from pydantic import Field

from policy.catalog import Category
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, tool


class LoadTools(Arguments):
    """Load more of your tools by name, to call them next. Any other word searches them."""

    names: list[Words] = Field(min_length=1, max_length=40)


@tool(category=Category.CONTEXT, after_crash=Recovery.ATOMIC)
def load_tools(call: LiveCall, args: LoadTools) -> Result:
    return Result("")
