"""Compares the working tree with a commit as git would, with its line-ending rules and filters."""

from epicgate.tree.content import EXECUTABLE, FILE, Content, blob_of, differing, mode_of, quoted
from epicgate.tree.repo import Repo
from epicgate.tree.scan import Scanner


def changed_from(scanner: Scanner, content: Content, committed: Content) -> list[str]:
    """Returns the paths in the working tree's `content` that git would commit as changed."""
    candidates = [
        path
        for path in differing(committed, content)
        if scanner.equivalent.get(path) != (content.get(path), committed.get(path))
    ]
    files = [
        path
        for path in candidates
        if {mode_of(content.get(path, "")), mode_of(committed.get(path, ""))} <= {FILE, EXECUTABLE}
    ]
    if not files:
        return candidates
    repo = scanner.repo
    if any(mode_of(content[path]) != mode_of(committed[path]) for path in files) and _trusts_modes(repo):
        files = [path for path in files if mode_of(content[path]) == mode_of(committed[path])]
    # Raw bytes differ from the blob under autocrlf or a filter, though nobody edited the file.
    same = [path for path, blob in hash_objects(repo, files).items() if blob == blob_of(committed[path])]
    # git read them later than we did: believe it only of files that still hold the bytes that we saw.
    now = scanner.entries(scanner.stamps(same)) if same else {}
    unchanged = {path for path, entry in now.items() if entry == content[path]}
    if unchanged:
        scanner.equivalent.update({path: (content[path], committed[path]) for path in unchanged})
        scanner.save()
    return [path for path in candidates if path not in unchanged]


def default_branch_base(repo: Repo) -> tuple[str, str] | None:
    """Returns the default branch's name and its merge base with HEAD, or None if there is none."""
    configured = repo.attempt("config", "init.defaultBranch").stdout.decode().strip()
    names = [name for name in (configured, "main", "master") if name]
    for branch in ("origin/HEAD", *(f"origin/{name}" for name in names), *names):
        found = repo.attempt("merge-base", "--end-of-options", "HEAD", branch)
        if found.returncode == 0:
            return branch, found.stdout.decode().strip()
    return None


def _trusts_modes(repo: Repo) -> bool:
    return repo.attempt("config", "--type=bool", "core.fileMode").stdout.strip() != b"false"


def hash_objects(repo: Repo, paths: list[str]) -> dict[str, str]:
    """Returns what `git hash-object PATH` prints for each of these regular files."""
    asked = b"".join(quoted(path) + b"\n" for path in paths)
    answer = repo.attempt("hash-object", "--stdin-paths", stdin=asked).stdout.decode() if paths else ""
    return dict(zip(paths, answer.split(), strict=False))
