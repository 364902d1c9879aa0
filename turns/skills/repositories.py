"""Fetching a skill by the address of a repository, of a folder in one, or of a zip."""

import io
import re
from collections.abc import Iterator
from urllib.parse import quote

import httpx2

from turns.skills import folders
from turns.skills.document import MAIN_FILE, refusal
from turns.skills.folders import Folder
from turns.web import http

FETCH_SECONDS = 60
# How GitLab, GitHub, and Gitea or Forgejo address a folder or file. `rest` starts with the branch.
VIEW = re.compile(
    r"(?P<repository>/.+?)/(?P<gitlab>-/)(?:tree|blob)/(?P<rest>.+)"
    r"|(?P<other>/[^/]+/[^/]+)/(?:tree|blob|src/(?:branch|tag|commit))/(?P<other_rest>.+)"
)
# A branch's name may hold slashes, so where it ends has to be tried.
MAX_BRANCH_PARTS = 3


def fetch(address: str, folder: str = "") -> Folder:
    """Code hosts serve any branch as a zip, so this needs neither git nor a host's API."""
    try:
        for url, path in _candidates(http.parse_url(address)):
            reply = http.request("GET", str(url), seconds=FETCH_SECONDS, follow_redirects=True)
            if reply.is_success and reply.content.startswith(b"PK"):
                return folders.from_zip(io.BytesIO(reply.content), folder or path, "url")
            if reply.is_success and url.path.lower().endswith(".md"):
                return folders.from_files({MAIN_FILE: reply.content}, "", "url")
    except http.WebError as error:
        advice = " Download it, and add the skill's folder." if str(error) == http.TOO_LARGE else ""
        raise refusal(f"{error}{advice}", "url") from None
    answer = "with no zip" if reply.is_success else f"{reply.status_code} {reply.reason_phrase}"
    raise refusal(
        f"No public repository or zip is at this address: the server answered {answer}. "
        "For a private repository, download it and add the zip.",
        "url",
    )


def _candidates(url: httpx2.URL) -> Iterator[tuple[httpx2.URL, str]]:
    """Each address at which the zip may be, with the skill's folder inside that zip."""
    path = url.path.rstrip("/")
    if view := VIEW.fullmatch(path):
        parts = (view["rest"] or view["other_rest"]).split("/")
        if parts[1:] and parts[-1].lower() == MAIN_FILE.lower():
            parts.pop()
        for count in range(1, min(len(parts), MAX_BRANCH_PARTS) + 1):
            branch, folder = "/".join(parts[:count]), "/".join(parts[count:])
            repository = view["repository"] or view["other"]
            yield _archive(url, repository, branch, bool(view["gitlab"])), folder
        return
    if not path.lower().endswith((".zip", ".skill", ".md")):
        for is_gitlab in (False, True):
            yield _archive(url, path.removesuffix(".git"), "HEAD", is_gitlab), ""
    yield url, ""


def _archive(url: httpx2.URL, repository: str, branch: str, is_gitlab: bool) -> httpx2.URL:
    tail = f"-/archive/{branch}/archive.zip" if is_gitlab else f"archive/{branch}.zip"
    return url.copy_with(path=quote(f"{repository}/{tail}"), query=None, fragment=None)
