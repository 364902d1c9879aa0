"""Posts to a routine's hook. Each is stored, and waits until a run has read it."""

import hashlib
import re

from turns.base.errors import Conflict
from turns.base.hosts import addresses_in
from turns.calls import results
from turns.calls.tool import Result
from turns.events.lock import owner_lock
from turns.models import HookPost, Routine
from turns.routines import runs
from turns.web import found

MAX_WAITING_POSTS = 1000
EVENT_CHARS = 100


class TooManyPosts(Exception):
    pass


def accept_post(routine: Routine, body: str, event: str = "", delivery_id: str = "") -> HookPost:
    """Store the post, and start a run for it unless one is under way.

    A `delivery_id` that was seen before gets the post that came with it then.
    """
    key = delivery_id and hashlib.sha256(delivery_id.encode(errors="replace")).hexdigest()
    links = found.digests_of(addresses_in(body))
    with owner_lock(routine.bot.owner_id):
        routine.refresh_from_db()
        if key and (first := routine.posts.filter(key=key).first()):
            return first
        if routine.paused:
            raise Conflict("This routine is paused.")
        if routine.posts.waiting().count() >= MAX_WAITING_POSTS:
            raise TooManyPosts(f"{MAX_WAITING_POSTS:,} posts are waiting already. Try again later.")
        # It is masked, and set aside if it is long, as a tool's result would be.
        text = results.prepare(routine.bot, Result(body)).text if body.strip() else ""
        # The name is shown outside the quoted data, so it must not be able to hold a sentence.
        event = re.sub(r"[^\w.:/-]+", "_", event.strip())[:EVENT_CHARS]
        post = routine.posts.create(text=text, event=event, key=key)
        found.keep(routine.bot, links)
        runs.start_for_posts(routine)
    return routine.posts.get(pk=post.pk)
