"""A stand-in for GitHub's API on loopback, with a bare repository as its git side. GitHub itself is never asked."""

import json
import re
import subprocess
import threading
import traceback
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.rig.gitea import SeenPull
from tests.rig.github_description import Exchanges

TOKEN, READERS_TOKEN = "a-token-that-may-write", "a-token-that-may-read"
PAGE = 5
RIGHTS = {"owner": "admin", "colleague": "write", "stranger": "read"}
ROUTES = {
    ("GET", ""): "_repository",
    ("GET", "/issues"): "_list_issues",
    ("GET", "/issues/{issue_number}"): "_get_issue",
    ("GET", "/issues/{issue_number}/dependencies/blocked_by"): "_blockers",
    ("GET", "/pulls"): "_list_pulls",
    ("POST", "/pulls"): "_create_pull",
    ("GET", "/pulls/{pull_number}"): "_get_pull",
    ("PATCH", "/pulls/{pull_number}"): "_change_pull",
    ("GET", "/pulls/{pull_number}/reviews"): "_list_reviews",
    ("GET", "/pulls/{pull_number}/reviews/{review_id}/comments"): "_review_comments",
    ("GET", "/collaborators/{username}/permission"): "_permission",
    ("GET", "/commits/{ref}/status"): "_combined_status",
    ("GET", "/commits/{ref}/check-runs"): "_check_runs",
    ("GET", "/check-runs/{check_run_id}/annotations"): "_annotations",
}


class Refusal(Exception):
    pass


class GitHubRepository:
    """It has the methods of `GiteaRepository`. `interfere(method, path)` may return a status, headers and a body."""

    kind, name, token = "github", "owner/shop", TOKEN

    def __init__(self, folder, api):
        self.api, self.folder = api, folder / f"{self.name}.git"
        self.remote = self.remote_with_password = str(self.folder)
        self.env = {"GITHUB_API_URL": api, "GH_TOKEN": TOKEN}
        self.readers_env = {"GH_TOKEN": READERS_TOKEN}
        self.exchanges, self.requests, self.interfere = Exchanges(), [], lambda method, path: None
        self._issues, self._reviews, self._statuses, self._runs = {}, [], {}, []
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", self.folder], check=True)

    def issue(self, title, body="", labels=("agent",), blocked_by=(), **more):
        number = len(self._issues) + 1
        self._issues[number] = {
            "title": title,
            "body": body,
            "state": "open",
            "labels": labels,
            "after": blocked_by,
        } | more
        return number

    def close(self, number):
        self._issues[number]["state"] = "closed"

    def pulls(self):
        pulls = ((number, each) for number, each in self._issues.items() if "head" in each)
        return [SeenPull(n, p["head"], p["base"], p["title"], p["body"], p["draft"], self._page(n)) for n, p in pulls]

    def edit(self, number, body):
        self._issues[number]["body"] = body.replace("\n", "\r\n")

    def status(self, commit, state, text=""):
        self._statuses[commit] = [{"id": 1, "state": state, "context": "build", "description": text}]

    def check_run(self, commit, conclusion, summary="", annotation=""):
        self._runs.append({"commit": commit, "conclusion": conclusion, "summary": summary, "note": annotation})

    def review(self, number, user, text, on_line=None, state="CHANGES_REQUESTED"):
        self._reviews.append({"pull": number, "user": user, "body": text, "on_line": on_line, "state": state})

    def merge(self, number):
        """As a squash, onto a base that has not moved."""
        pull = self._issues[number]
        who = ("-c", "user.name=GitHub", "-c", "user.email=noreply@example.com")
        commit = self._git(*who, "commit-tree", "-p", pull["base"], "-m", pull["title"], f"{pull['head']}^{{tree}}")
        self._git("update-ref", f"refs/heads/{pull['base']}", commit)
        pull |= {"state": "closed", "merged_at": "2030-01-01T00:00:00Z"}

    def serve(self, method, url, headers, body):
        """Returns the status, the headers and the body."""
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        self.requests.append((method, url, headers))
        if answer := self.interfere(method, path):
            return answer
        self._token = headers.get("Authorization", "").removeprefix("Bearer ")
        if self._token not in (TOKEN, READERS_TOKEN):
            return (401, {}, {"message": "Bad credentials"}) if self._token else (404, {}, {"message": "Not Found"})
        template, handler, found = next(
            (f"/repos/{{owner}}/{{repo}}{tail}", getattr(self, handler), found)
            for (verb, tail), handler in ROUTES.items()
            if verb == method
            and (found := re.fullmatch(f"/repos/{self.name}" + re.sub("{.*?}", "([^/]+)", tail), path))
        )
        self.exchanges.note_request(method, template, query, body)
        try:
            status, value = 201 if method == "POST" else 200, handler(*found.groups(), **(body or query))
        except Refusal as refusal:
            status, value = refusal.args[0], {"message": refusal.args[1]}
        extra = {}
        if isinstance(value, list):
            page = int(query.get("page", 1))
            if len(value) > page * PAGE:
                extra["Link"] = f'<{self.api}/repositories/1/x?{urlencode(query | {"page": page + 1})}>; rel="next"'
            value = value[(page - 1) * PAGE : page * PAGE]
        value = self.exchanges.answer(method, template, status, value)
        extra["ETag"] = f'"{zlib.crc32(repr((value, extra)).encode())}"'
        return (304, extra, None) if headers.get("If-None-Match") == extra["ETag"] else (status, extra, value)

    def _git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.folder, capture_output=True, text=True).stdout.strip()

    def _page(self, number):
        return f"{self.api}/{self.name}/{'pull' if 'head' in self._issues[number] else 'issues'}/{number}"

    def _repository(self):
        rights = {"admin": False, "pull": True, "push": self._token == TOKEN}
        return {"default_branch": "main", "owner": {"login": "owner"}, "permissions": rights}

    def _get_issue(self, number):
        if not (issue := self._issues.get(number := int(number))):
            raise Refusal(404, "Not Found")
        return {
            **{key: issue[key] for key in ("title", "body", "state")},
            "number": number,
            "labels": [{"name": label} for label in issue["labels"]],
            "html_url": self._page(number),
            "repository_url": f"{self.api}/repos/{self.name}",
            "issue_dependencies_summary": {"total_blocked_by": len(issue["after"])},
            **({"pull_request": {}} if "head" in issue else {}),
        }

    def _list_issues(self, state, labels=None, **_):
        wanted = (n for n, each in self._issues.items() if each["state"] == state and labels in (None, *each["labels"]))
        return list(map(self._get_issue, wanted))

    def _blockers(self, number, **_):
        return list(map(self._get_issue, self._issues[int(number)]["after"]))

    def _get_pull(self, number):
        pull = self._issues[number := int(number)]
        sides = {
            side: {"ref": pull[side], "sha": self._git("rev-parse", pull[side]), "repo": {"id": 1}}
            for side in ("head", "base")
        }
        told = {key: pull.get(key) for key in ("title", "body", "state", "draft", "merged_at")}
        return {"number": number, "html_url": self._page(number), **told, **sides}

    def _list_pulls(self, head=None, state="open", **_):
        pulls = (self._get_pull(each.number) for each in self.pulls()[::-1] if head in (None, f"owner:{each.branch}"))
        return [each for each in pulls if state in ("all", each["state"])]

    def _create_pull(self, title, body, head, base, draft=False):
        if any(each.get("head") == head and each["state"] == "open" for each in self._issues.values()):
            raise Refusal(422, f"A pull request already exists for owner:{head}.")
        if len(body) > 65536 or len(title) > 256 or not self._git("rev-list", f"{base}..{head}"):
            raise Refusal(422, "Validation Failed")
        return self._get_pull(self.issue(title, body, head=head, base=base, draft=draft))

    def _change_pull(self, number, **changes):
        self._issues[int(number)] |= changes
        return self._get_pull(number)

    def _list_reviews(self, number, **_):
        return [
            {"id": at, "user": {"login": each["user"]}, "body": each["body"], "state": each["state"]}
            for at, each in enumerate(self._reviews, 1)
            if each["pull"] == int(number)
        ]

    def _review_comments(self, number, review, **_):
        given = self._reviews[int(review) - 1]
        return [{"path": path, "body": text, "user": {}} for path, text in filter(None, [given["on_line"]])]

    def _permission(self, user):
        return {"permission": RIGHTS[user]}

    def _combined_status(self, commit, **_):
        return {"state": "pending", "statuses": self._statuses.get(commit, [])}

    def _check_runs(self, commit, **_):
        runs = [
            {
                "id": at,
                "name": f"job {at}",
                "status": "completed" if run["conclusion"] else "in_progress",
                "conclusion": run["conclusion"],
                "output": {"summary": run["summary"], "annotations_count": int(bool(run["note"]))},
            }
            for at, run in enumerate(self._runs, 1)
            if run["commit"] == commit
        ]
        return {"total_count": len(runs), "check_runs": runs}

    def _annotations(self, run, **_):
        return [{"path": "shop.py", "start_line": 7, "message": self._runs[int(run) - 1]["note"]}]


@contextmanager
def serving(serve):
    """Yields the address of a server whose answers are `serve(method, url, headers, body)`, and a list of faults."""
    faults = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            try:
                status, headers, value = serve(self.command, self.path, self.headers, body)
            except Exception:
                faults.append(traceback.format_exc())
                status, headers, value = 400, {}, {"message": faults[-1][-250:]}
            content = b"" if value is None else json.dumps(value).encode()
            self.send_response_only(status)
            for name, text in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, text)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", faults
        finally:
            server.shutdown()


@contextmanager
def standing_in(folder):
    """Afterwards, every request and answer must agree with the description."""
    with serving(lambda *request: repository.serve(*request)) as (api, faults):
        repository = GitHubRepository(folder, api)
        yield repository
    assert not (faults := faults + repository.exchanges.all_faults()), "\n".join(faults)
