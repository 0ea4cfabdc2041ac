"""What a file's name says about who writes it, and whether it belongs in a commit."""

import re

from perpetuum.core.patterns import pattern

CODE = pattern(
    r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|rb|php|cs|fs|swift|[ch](?:pp|xx|\+\+)?|cc|hh"
    r"|mm?|(?:ba|z)?sh|bats|p[lm]|lua|exs?|erl|hs|ml|clj[sc]?|dart|zig|nim|jl|[Rr])$"
)
LOCK = pattern(
    r"[^/.]\.lock(?:b|file)?$|[-.]lock\.(?:json|ya?ml|hcl|toml)$"
    r"|(?:^|/)(?:go(?:\.work)?\.sum|npm-shrinkwrap\.json|Package\.resolved|pylock[^/]*\.toml)$"
)
MANIFEST = pattern(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile|(?:requirements|constraints)[^/]*\.(?:txt|in)"
    r"|requirements/[^/]+|environment\.ya?ml|package\.json|pnpm-workspace\.yaml|Cargo\.toml|go\.(?:mod|work)|Gemfile"
    r"|[^/]+\.gemspec|composer\.json|pom\.xml|build\.gradle(?:\.kts)?|mix\.exs|pubspec\.yaml|Package\.swift)$"
)
SNAPSHOT = pattern(r"\.(?:snap|snapshot|golden|ambr)$|(?:^|/)(?:__snapshots__|snapshots|goldens?)/(?!.*\.new$)")
GENERATED = pattern(r"(?:^|[/_.-])(?:gen|generated|pb2?)(?:[/_.-]|$)", re.I)
STRUCTURED = pattern(r"\.(?:json5?|ya?ml|toml|xml|md|mdx|rst|html|s?css|sql|proto|graphql|gql|pot?|mod|[1-8])$")
CACHE = pattern(
    r"(?:^|/)(?:__pycache__|\.[\w-]*[_-]cache|\.cache|\.eslintcache|\.hypothesis|\.nyc_output|\.tox|\.nox|\.turbo|\.next"
    r"|\.gradle|\.benchmarks|[^/]*\.(?:egg-info|tsbuildinfo)|node_modules|site-packages|\.?venv|\.DS_Store)(?:/|$)"
)
REPORT = pattern(
    r"(?:^|/)(?:\.coverage[^/]*|htmlcov/|(?:[^/]*[-_.])?(?:coverage|cover|lcov|junit|reports?|results?|logs?)"
    r"(?:[-_.][^/]*)?(?:/|$)|TEST-[^/]*\.xml)|\.(?:out|prof|profraw|lcov|tap|trx|pid|tmp)$",
    re.I,
)
BUILT = pattern(r"(?:^|/)(?:build|dist|out|target|obj|tmp|temp|_build|CMakeFiles|coverage|htmlcov)/")
COMPILED = pattern(r"\.(?:[oad]|so|dylib|obj|class|jar|rlib|wasm|py[co])$")


def names_dependencies(path: str) -> bool:
    return bool(MANIFEST.search(path) or is_lock(path))


def is_lock(path: str) -> bool:
    return bool(LOCK.search(path) and not CACHE.search(path) and not BUILT.search(path))


def is_tools_work(path: str, *, tracked: bool) -> bool:
    """A lock file, source or snapshot, and no cache or report. Of a tracked file, more kinds can be source."""
    if CACHE.search(path) or (BUILT.search(path) and not tracked):
        return False
    if LOCK.search(path) or SNAPSHOT.search(path) or CODE.search(path):
        return True
    described = GENERATED.search(path) or (tracked and (STRUCTURED.search(path) or MANIFEST.search(path)))
    return bool(described and not REPORT.search(path))
