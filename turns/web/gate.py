"""Which addresses one `web_fetch` may go to. Nothing here asks DNS, which could carry data too."""

from django.utils import timezone
from httpx2 import URL

from guests import allow_list
from turns.base.hosts import addresses_in
from turns.models import Bot
from turns.web import found, named
from turns.web.found import Sent
from turns.web.http import host_and_port


class MadeUp(Exception):
    """Nothing vouches for an address. Its arguments are the host and the port."""


class Gate:
    def __init__(self, bot: Bot, url: URL, *, is_allowed: bool) -> None:
        """Raise MadeUp unless the bot may fetch `url`. `is_allowed`: by a rule, or by a person."""
        self.bot, self.first, self.is_allowed = bot, url, is_allowed
        # What the model may have put into the request.
        self.sent = Sent()
        if is_allowed or self._is_open(url):
            if not self._was_typed(url):
                self.sent = Sent.in_url(url)
        elif not found.was_found(bot, url):
            raise MadeUp(*host_and_port(url))

    def admit_redirect(self, url: URL) -> None:
        """A server chose this address, unless the model told it where to send the request."""
        if self.is_allowed or url.netloc == self.first.netloc or self._is_open(url):
            return
        if self.sent.is_echoed_by(url) or self._was_planted(url):
            raise MadeUp(*host_and_port(url))

    def _is_open(self, url: URL) -> bool:
        """Whether any address on its host may be fetched."""
        place = host_and_port(url)
        return allow_list.allows(self.bot.guest.egress, *place) or named.is_named(self.bot, *place)

    def _was_typed(self, url: URL) -> bool:
        words = named.words_about(self.bot, host_and_port(url)[0])
        return any(found.digest_of(url) in found.digests_of(addresses_in(text)) for text in words)

    def _was_planted(self, url: URL) -> bool:
        # A link that came from outside often holds its own destination, as a mail's links do.
        if not self.sent.target and Sent.in_url(self.first).is_echoed_by(url):
            return False
        return not found.was_found(self.bot, url) and found.was_planted(
            self.bot, url, before=timezone.now()
        )
