"""git's own HTTP backend, as a route of a loopback site."""

import os
import subprocess

PATHS = "info/refs", "git-upload-pack", "git-receive-pack"


def backend_for(folder):
    def backend(visit):
        path, _, query = visit.path.partition("?")
        env = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": visit.method}
        env |= {"CONTENT_TYPE": visit.headers["Content-Type"] or "", "REMOTE_USER": "bot"}
        env |= {"GIT_PROJECT_ROOT": folder, "GIT_HTTP_EXPORT_ALL": "", "PATH": os.defpath}
        reply = subprocess.check_output(["git", "http-backend"], input=visit.body, env=env)
        head, _, body = reply.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ") for line in head.decode().splitlines()), body

    return backend
