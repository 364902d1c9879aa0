"""A bot that calls the browser, and reads references as a model would."""

import re
import uuid

from tests.harness.client import Bot
from tests.harness.standin import call

CHANGES = re.compile("^(New or changed:|Gone:|Nothing on the page changed)", re.MULTILINE)


def browser(action, **arguments):
    return call("browser", action=action, **arguments)


def ref_in(page, name):
    found = re.search(rf'"{re.escape(name)}".*?\[ref=(\w+)\]', page)
    assert found, f"no {name} in {page}"
    return found[1]


def elsewhere(url):
    """The same site under another name, which makes it another origin."""
    return url.replace("127.0.0.1", "localhost")


class Surfer(Bot):
    """`page` is the newest snapshot that it was shown, after any changes since, newest first."""

    def __init__(self, api, site):
        super().__init__(api)
        self.site, self.page = site, ""

    def attempt(self, action, on=None, **arguments):
        if on:
            arguments["ref"] = self.ref(on)
        result = self.do(browser(action, **arguments), seconds=120)
        if CHANGES.search(result.text):
            self.page = f"{result.text}\n{self.page}"
        elif "\nTitle:" in result.text:
            self.page = result.text
        return result

    def does(self, action, on=None, **arguments):
        result = self.attempt(action, on, **arguments)
        assert not result.is_error, result.text
        return result.text

    def fails(self, action, on=None, **arguments):
        result = self.attempt(action, on, **arguments)
        assert result.is_error, result.text
        return result.text

    def ref(self, name):
        return ref_in(self.page, name)

    def publish(self, html):
        return self.site.put(f"/{uuid.uuid4().hex}", f"<!doctype html>{html}".encode())

    def opens(self, html):
        return self.does("navigate", url=self.publish(html))

    def shell(self, command):
        return self.do(call("shell", command=command)).text

    def store(self, name, value, **fields):
        self.api.post(f"{self.path}/secrets/", name=name, value=value, **fields)

    def was_shown(self, text):
        return any(text in request.text for request in self.script.requests)
