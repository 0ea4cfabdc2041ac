"""What needs the owner's consent, as data. It imports nothing, because it loads before each of the agent's commands.

A rule is a program, then its subcommands in order, then flags in any order. `a|b` is either, `*` is a wildcard, and
`!--flag` means that the flag is absent. The first rule that fits gives the kind.
"""

ISSUE_WRITES = "create|new|edit|update|close|reopen|comment|note|delete|transfer|lock|unlock|pin|unpin|develop"
LOCAL_MERGE = "git merge !--abort|--quit"
"""Held only where it reaches a shared branch."""

COMMAND_RULES = {
    "push": (
        "git push|send-pack|http-push",
        "git subtree|lfs push",
        "git svn dcommit",
        "git-push",
        "jj git push",
        "hg|sl push",
        "gt submit",
        "gh repo sync",
    ),
    "publish": (
        "npm|pnpm|yarn|bun|deno|jsr|lerna|changeset publish|unpublish|deprecate !--dry-run",
        "yarn npm publish",
        "npm dist-tag add|rm",
        "semantic-release|release-it !--dry-run",
        "twine upload",
        "uv|poetry|hatch|flit|pdm|maturin|rye publish|upload !--dry-run",
        "cargo publish|yank !--dry-run",
        "gem push|yank",
        "dotnet nuget push",
        "mvn|mvnw|gradle|gradlew deploy|publish",
        "mvn|mvnw|gradle|gradlew * deploy|publish",
        "docker|podman|buildah|helm|oras|docker-compose push",
        "docker|podman image|manifest|compose push",
        "docker build|buildx --push",
        "gh|glab release create|upload|edit|delete|delete-asset",
        "gh|glab repo|gist|snippet create|edit|rename|fork",
        "goreleaser release !--snapshot",
        "vsce|ovsx publish",
        "hf|huggingface-cli upload",
    ),
    "deploy": (
        "deploy",
        "make|just|task|rake deploy*|release|publish",
        "npm|pnpm|yarn|bun run deploy*|release|publish",
        "yarn deploy*",
        "kubectl|oc apply|create|delete|replace|patch|scale|set|edit|drain !--dry-run",
        "kubectl|oc rollout restart|undo",
        "helm install|upgrade|uninstall|delete|rollback !--dry-run",
        "terraform|tofu|terragrunt apply|destroy",
        "pulumi up|update|destroy",
        "ansible-playbook !--check|--syntax-check",
        "vercel deploy|promote|rollback|remove",
        "vercel --prod",
        "netlify|fly|flyctl|firebase|wrangler|serverless|sls|cdk|sam|sst|eb|kamal deploy|publish|destroy|remove",
        "wrangler pages|versions deploy",
        "railway up",
        "heroku container:push|container:release|releases:rollback",
        "docker stack deploy",
        "mkdocs gh-deploy",
        "gcloud|az * deploy|create|delete|up",
        "gcloud|az * * deploy|create|delete",
        "aws * deploy|create-*|update-*|delete-*|terminate-*|put-*",
        "aws s3 sync|rm|rb|mv !--dryrun",
        "gh workflow run",
        "gh secret|variable set|delete",
    ),
    "merge": ("gh pr merge", "glab mr merge|accept", LOCAL_MERGE),
    "destructive": (
        "git clean -f|--force !-n|--dry-run",
        "git reset --hard",
        "git checkout|switch -f|--force|--discard-changes",
        "git checkout .",
        "git checkout * .",
        "git restore . !--staged|-S",
        "git restore . --worktree|-W",
        "git branch -D|-M",
        "git branch -d|--delete -f|--force",
        "git tag -d|--delete",
        "git update-ref -d|--stdin",
        "git stash drop|clear",
        "git reflog expire|delete",
        "git gc --prune",
        "git prune|filter-branch|filter-repo",
        "git worktree remove -f|--force",
        "gh|glab repo delete|archive",
        "mkfs|mke2fs|wipefs|blkdiscard|shred|dropdb",
        "diskutil erase*",
        "mysqladmin drop",
        "redis-cli flushall|flushdb|FLUSHALL|FLUSHDB",
        "docker|podman system|volume prune|rm",
        "crontab -r",
    ),
    "tracker": (
        f"gh|glab issue|pr|mr|label {ISSUE_WRITES}|review|ready|approve|revoke|update-branch|revert",
        "gh project create|edit|close|delete|item-add|item-create|item-edit|item-delete|item-archive",
        "jira issue create|edit|move|assign|comment|delete",
    ),
    "control": (
        "perpetuum merge|drop|remove|pr",
        "perpetuum cancel|pause|resume|answer|nudge|loop|run|tick|prune|board-order",
        "perpetuum config * *",
    ),
}

OPTIONS_WITH_VALUES = {
    "git": ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"),
    "perpetuum": ("--name",),
}
"""For any other program, a word after an option may be that option's value or a subcommand."""

# These are judged by what their arguments name, not by a rule.
REMOVERS = ("rm", "rimraf", "find", "dd")
DATABASE_CLIENTS = ("psql", "mysql", "mariadb", "sqlite3", "duckdb", "mongo", "mongosh", "clickhouse-client", "sqlcmd")
API_CLIENTS = ("gh", "glab")

SHELL_TOOLS = ("Bash", "Monitor")
QUESTION_TOOLS = ("AskUserQuestion", "request_user_input", "request_user_input_async", "send_message_to_user_async")

# An MCP tool is judged by the words of its name.
MCP_READS = "get|list|search|read|find|fetch|view|show|query|download|check"
MCP_WRITES = (
    "create|add|update|edit|write|save|set|delete|remove|close|reopen|assign|transition|submit|post|move|archive|"
    "reply|approve|link"
)
MCP_TRACKED = "issue|issues|ticket|pull|pr|mr|comment|review|label|milestone|epic|story|card"
MCP_TRACKERS = "github|gitlab|gitea|bitbucket|jira|atlassian|linear|asana|trello|shortcut|youtrack|clickup"
MCP_RULES = (
    ("push", "push"),
    ("push", f"{MCP_TRACKERS} {MCP_WRITES} file|files|branch"),
    ("tracker", f"{MCP_WRITES} {MCP_TRACKED}"),
    ("tracker", f"{MCP_WRITES} merge request"),
    ("merge", f"merge|accept {MCP_TRACKED}|{MCP_TRACKERS}"),
    ("publish", "publish"),
    ("deploy", "deploy"),
    ("tracker", f"{MCP_TRACKERS} {MCP_WRITES}"),
)
