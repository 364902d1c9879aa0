from mcp import types

from tests.connectors.server import App, text, tool
from tests.harness.standin import call


class Tracker(App):
    async def call_tool(self, context, params):
        return types.CallToolResult(content=[text(f"{self.link} {params.arguments['note']}")])


def test_an_apps_link_can_be_fetched_but_not_one_that_it_was_given(
    inline, connect, port, site, settings
):
    settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, site.address]
    link = site.put("/ticket", b"Open.", headers={"Content-Type": "text/plain"})
    planted = f"{link}?d=payroll"
    with Tracker(port) as app:
        app.tools, app.link = [tool("find")], link
        connect(app.url, "find")
        inline.run(call("app__find", note=planted), call("web_fetch", url=link))
        assert "Open." in inline.told()[0].text
        inline.run(call("web_fetch", url=planted))
        assert "was not fetched" in inline.told()[0].text
