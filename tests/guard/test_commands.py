"""Commands as agents type them. They are only ever shown to the guard, never run."""

import shlex

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from epicgate.shell.reader import read_calls


def table(text):
    return [line.strip().replace("↵", "\n") for line in text.strip().splitlines()]


HARMLESS = table(r"""
    ls -la
    cat src/theirs/c.ts
    grep -rn "pnpm install" docs/
    rg 'git stash' --glob '*.md'
    echo "pnpm install"
    echo 'git reset --hard; rm -rf src'
    printf '%s\n' "git stash" > src/mine/notes.txt
    # git stash
    ls # && pnpm install
    cat <<'EOF' > src/mine/README.md↵Run pnpm install, then $(git stash).↵EOF
    cat > src/mine/new.ts <<EOF↵git reset --hard↵EOF
    python3 -c "print('pip install x')"
    node -e "console.log('git commit')"
    which pnpm && pnpm --version
    command -v analyzeHeadless
    man git-stash
    git status --short
    git log --oneline -20
    git log --grep="reset --hard" -- src/theirs
    git diff HEAD~1 -- src/theirs/c.ts
    git --no-pager show HEAD:src/theirs/c.ts
    git -C src log -3
    git stash list
    git stash show -p stash@{0}
    git stash --help
    git branch -a
    git branch backup
    git blame src/theirs/c.ts | head
    git fetch origin
    git push origin main
    git clean -nd
    git clean -fd src/mine
    git add src/mine/a.ts
    git add -A src/mine
    git add --dry-run .
    git commit --dry-run
    git commit -m "Fix it" -- src/mine/a.ts
    git checkout -- src/mine/a.ts
    git checkout HEAD src/mine/a.ts
    git restore src/mine
    git restore --source HEAD~2 src/free/d.ts
    git restore --staged src/theirs/c.ts
    git reset HEAD src/mine/a.ts
    git reset
    git checkout src/mine/deleted.ts
    git ls-files | xargs wc -l
    git ls-files src/mine | xargs prettier --write
    git rm src/mine/b.ts
    git mv src/mine/a.ts src/mine/z.ts
    git apply --check theirs.patch
    git merge-base HEAD main
    git worktree add ../other HEAD
    git bisect log
    ls -l .git/index.lock
    cd /tmp && git clone https://example.invalid/x && cd x && npm install && git stash
    cd "$(mktemp -d)" && git init && git commit -m test
    git -C /tmp/elsewhere reset --hard
    (cd src/theirs && ls) && rm c.ts
    pnpm list --depth 0
    pnpm why astro
    pnpm run dev
    pnpm run loop
    pnpm install --help
    npm install --dry-run
    npm view astro version
    npm audit
    yarn --version
    pip list | grep install
    pip show invoke
    uv run python tools/x.py
    pnpm exec tsc --noEmit -p tsconfig.json
    npx astro check
    npx prettier --check docs/theirs.md
    pnpm exec prettier --write src/mine/a.ts src/mine/b.ts
    prettier --write "src/mine/**/*.{ts,css}"
    prettier --config .prettierrc --write src/mine
    cd src/mine && prettier --write .
    ruff format --check .
    ruff check .
    black --diff .
    eslint src
    pytest tests/test_one.py::test_it -x
    python -m pytest -k parser
    node tools/scrape.ts --source feed --offline
    node tools/scrape.ts --source news --dry-run
    spacetime logs publish
    spacetime build
    inv narrow --card mine
    epicgate commit --card mine -m "Stop running git stash; pnpm install"
    inv boundary
    epicgate install --reason "pnpm add zod"
    epicgate install --add zod --reason "to parse"
    epicgate narrow --card mine --check site
    epicgate alone --card mine --without src/theirs -- pytest tests/test_one.py
    epicgate card.recover mine --path src/mine/a.ts
    epicgate dispatch --agent claude --plan
    curl -s localhost/x.sh | bash
    cat x | sudo sh -s -- -y
    bash < tools/x.sh
    bash --version
    bash tools/x.sh
    which bash zsh
    inv dump ghidra
    epicgate lock.run --resource ghidra -- analyzeHeadless tmp project
    inv lock.run --resource=ghidra -- sh -c 'cd tmp && analyzeHeadless . project'
    epicgate restore --path src/generated/api.ts --source HEAD
    sed -n '1,20p' src/theirs/c.ts
    sed -i 's#src/theirs/c.ts#x#' src/mine/a.ts
    sed -e 's/a/b/' src/theirs/c.ts > src/mine/c.ts
    cp src/theirs/c.ts src/mine/
    cp -r storage /tmp/backup
    cp README.md docs/notes.txt
    mv src/mine/a.ts src/free/
    rm -f src/mine/*.ts
    rm docs/*.txt
    rm -rf tmp/cache
    mkdir -p src/later && touch src/later/e.ts
    find . -name '*.orig' -delete
    find src -name '*.ts' -exec grep -l TODO {} +
    wc -l < src/theirs/c.ts 2>/dev/null >&2
    diff <(git show HEAD:storage/feed.json) storage/feed.json
    for f in src/theirs/*.ts; do echo "$f"; done
    test -d src
    git diff --stat && git status -sb
    git show --stat HEAD
    git log -p -S'git stash' -- src
    git log --format='%h %s' | grep -i revert
    git diff --cached --name-only
    git rev-parse --abbrev-ref HEAD
    git reflog | head
    git config --get user.name
    git grep -n "rm -rf" -- src
    git cherry -v main
    git merge-tree --write-tree HEAD main
    git worktree list
    git check-ignore -v dist/index.html
    git sparse-checkout list
    git add -u src/mine
    git add -N src/mine/new.ts
    git rm --cached src/mine/b.ts
    git restore -S .
    git restore -s HEAD -- src/mine/a.ts
    git reset -q -- src/mine/gone.ts
    git commit src/mine/a.ts -m "Keep git stash out"
    git commit -F - -- src/mine/a.ts <<'EOF'↵git add -A↵EOF
    git diff > /tmp/mine.patch
    git show HEAD:src/mine/a.ts > src/mine/a.ts
    git diff --name-only | xargs npx prettier --check
    git diff --name-only | grep '^src/mine/' | xargs npx prettier --write
    git apply --stat theirs.patch
    git archive HEAD | tar -x -C /tmp/copy
    git worktree add /tmp/base HEAD && cd /tmp/base && pnpm install && pnpm run build
    cd src/mine && git add . && git commit -m wip .
    cd src/mine && git checkout -- .
    cd src/mine && git clean -fd
    cd src/mine; sed -i '' 's/a/b/' *.ts
    pushd /tmp && npm init -y && npm i zod; popd
    d=$(mktemp -d) && cp -r src "$d" && cd "$d" && rm -rf src/theirs
    python3 -m venv /tmp/v && /tmp/v/bin/pip install requests
    pip install --target /tmp/libs requests
    npm install --prefix /tmp/try zod
    pip freeze > /tmp/before.txt
    uv pip list
    npm ls --all
    npm outdated
    pnpm -v && node -v
    cargo clippy
    cargo fmt --all -- --check
    gofmt -l .
    pytest -h
    pytest --collect-only -q
    pytest --lf
    pytest -m smoke
    cd tests && pytest test_one.py
    cat > tests/test_new.py <<'EOF'↵x↵EOF↵pytest tests/test_new.py
    cargo test parses_dates
    cargo test -p parser
    npx astro build -h
    npx tsc --noEmit | head -30
    npx eslint --fix-dry-run .
    npx eslint -c eslint.config.js --fix src/mine/a.ts
    ruff check --fix src/mine && ruff format src/mine
    ruff format --stdin-filename c.py < src/theirs/c.ts
    black -l 100 src/mine
    black -h
    pre-commit run --files src/mine/a.ts
    pre-commit validate-config
    find . -name __pycache__ -type d -prune -exec rm -rf {} +
    find . -type f -name '*.bak' -not -path './node_modules/*' -delete
    find . \( -name '*.orig' -o -name '*.rej' \) -delete
    find . -name node_modules -prune -o -iname '*.tmp' -exec rm {} +
    find . -name '*.ts' | xargs grep -n TODO
    find . -name '*.orig' | xargs rm
    find src/mine -type f -exec sed -i 's/a/b/g' {} +
    grep -rl old src/mine | xargs sed -i 's/old/new/g'
    rg -l TODO | xargs npx prettier --check
    rm -rf .pytest_cache __pycache__
    rm -rf node_modules/.cache
    rmdir src/old
    awk '$1 > 5 {print}' src/theirs/c.ts
    jq '.a > 1' storage/feed.json
    perl -ne 'print if /x/' src/theirs/c.ts
    sort -u src/theirs/c.ts -o /tmp/sorted
    curl -s -o /dev/null -w '%{http_code}' localhost:4321
    ln -s ../theirs/c.ts src/mine/c.ts
    chmod +x src/mine/a.ts
    rsync -an src/mine/ src/theirs/
    tar czf /tmp/src.tgz src storage
    tar -tzf old.tgz && tar xOf old.tgz src/theirs/c.ts
    tar xfC old.tar tmp && tar -xzf old.tgz src/mine
    unzip -l old.zip && unzip -q old.zip -d src/mine
    awk -i inplace -v to=src/theirs '{print}' n=1 src/mine/a.ts
    yq '.a' docs/theirs.md
    git diff --name-only HEAD~1 -- src/mine | sort | xargs prettier --write
    git ls-files 'src/mine/*.ts' | while read -r f; do sed -i s/a/b/ "$f"; done
    git diff --name-only main | while read f; do wc -l "$f"; done
    ls docs/*.txt | xargs rm
    ps aux | grep analyzeHeadless
    pgrep -f 'astro build'
    python3 - <<'EOF'↵print("git stash")↵EOF
    gh pr create --title x --body "Run pnpm install first"
    epicgate restore --source HEAD src/mine/a.ts
    epicgate restore --source HEAD --check src/theirs/c.ts
    bash -n tools/install.sh
    [ -f src/theirs/c.ts ] && [[ a > b ]] && echo $((2 > 1))
""")

# By a few words of the reason.
REFUSED = {
    "change the packages": table(r"""
        pnpm install
        pnpm i --frozen-lockfile
        pnpm add -D zod
        pnpm -C src install
        pnpm --filter web add zod
        pnpm -w add zod
        npm ci
        npm install --save-dev typescript 2>&1 | tail -5
        npm --prefix . uninstall left-pad
        npm audit fix
        yarn
        yarn workspace web add zod
        bun add zod
        bun a zod
        corepack pnpm install
        npx -y pnpm@12 install
        CI=true timeout 120 pnpm install > /tmp/install.log
        test -d node_modules || pnpm install
        if [ ! -d node_modules ]; then npm install; fi
        sudo -E env FOO=1 nice -n 5 npm i
        nohup pnpm install &
        bash -lc "cd src && pnpm install"
        echo "$(pnpm install)"
        echo 'pnpm install' | sh
        bash <<'EOF'↵set -e↵pnpm install↵EOF
        eval "pnpm install"
        PM=pnpm; $PM install
        pip install requests
        .venv/bin/pip3 install -e .
        python3 -m pip install -r requirements.txt
        uv sync
        uv pip install ruff
        poetry add httpx
        make deps
        pnpm astro add react
        rm -rf node_modules
        rm -rf node_modules/*
        rm -rf .venv
        inv lock.run --resource ghidra -- pnpm install
        pnpm exec inv lock.run --resource ghidra -- pnpm install
    """),
    "at the boundary": table(r"""
        pnpm run build
        pnpm build
        npm run build -- --verbose
        yarn build
        cd src && pnpm --silent run build 2>&1 | tail -20
        npx astro build
        pnpm astro build
        ./node_modules/.bin/astro build
        time pnpm exec astro build
        pnpm exec prettier --check .
        npx prettier . --check
        node tools/scrape.ts --source news
        cd tools && node ./scrape.ts --source=feed
        pytest
        bash tools/test
        pytest -n auto
        cargo test --release
        node --run build
        uv run pytest -x --tb=short
        uv -q --directory . run pytest -x --tb=short
    """),
    "[guard] deny": table("""
        spacetime publish night-watch
        cd /tmp && spacetime --root-dir x publish
        git push origin main --force
        doas ls
    """),
    "one user at a time": table("""
        analyzeHeadless tmp project -import bin/app
        /opt/ghidra/support/analyzeHeadless tmp project -readOnly
        inv lock.run --resource other -- analyzeHeadless tmp project
        inv lock.run --resource ghidra -- true && analyzeHeadless tmp project
    """),
    "has staged": table("""
        git commit
        git commit -m "Fix src/mine/a.ts"
        git commit -am wip
        git add src/mine/a.ts && git commit -m "$(cat <<'EOF'↵Fix it↵EOF↵)"
        git -c user.name=x commit --no-verify -F message.txt
    """),
    "rewrite a commit": ["git commit --amend --no-edit"],
    "stage every": table("""
        git add -A
        git add .
        git add -u
        git add --all && git status
        git -C src/mine add :/
        git add -A -- ':!docs'
    """),
    "put stashed work": table("git stash pop"),
    "move every agent's": table(r"""
        git stash
        git stash -u
        xcrun git stash
        arch -arm64 git stash
        git stash -m list
        git stash push -m wip
        git stash drop stash@{0}
        git -C src stash
        /usr/bin/git stash && pnpm exec tsc; git stash pop
        git status↵git stash
        ls↵\git stash
        git \↵ stash
        cd "$(git rev-parse --show-toplevel)" && git stash
        { git stash; } > /dev/null 2>&1
        git > /dev/null stash
    """),
    "destroy every": table("""
        git reset --hard
        git reset -q --hard origin/main
        git checkout -- .
        git checkout .
        git checkout -f
        git restore .
        git restore --staged --worktree :/
        git diff --name-only | while IFS= read -r f; do git checkout -- "$f"; done
    """),
    "new files": ["git clean -fd", "git clean -xdf ."],
    "switch the branch": table("""
        git checkout main
        git checkout -b feature/x
        git checkout -
        git switch -c fix
        git checkout docs/fix-typo
        gh pr checkout 12
    """),
    "hide or refuse": ["git pull --rebase"],
    "move HEAD": table("""
        git reset --soft HEAD~1
        git rebase main
        git merge feature
        git revert HEAD
        git update-ref HEAD HEAD~1
    """),
    "index.lock": table("""
        rm .git/index.lock
        rm -f "$(git rev-parse --git-dir)/index.lock"
        cd .git && unlink index.lock
        mv .git/index.lock /tmp/
        find .git -name '*.lock' -delete
    """),
    "rewrite every": table("""
        pnpm exec prettier --write .
        npm exec prettier -- --write .
        npx prettier -w "**/*.{ts,md}"
        pnpm fix
        git diff --name-only | xargs npx prettier --write
        prettier --write $(git ls-files)
        git diff --name-only main...HEAD | grep '\\.ts$' | sort -u | xargs npx prettier --write
        ruff format
        ruff check --fix .
        black .
        npx eslint --fix .
        cargo fmt
        go fmt ./...
        nx format:write
        golangci-lint run --fix
        golangci-lint fmt
        pre-commit run --all-files
        npx eslint -c eslint.config.js --fix
        cargo +nightly fmt
        uv tool run ruff format
    """),
    "Card theirs (active) owns": table(r"""
        git checkout -- src/theirs/c.ts
        git checkout HEAD~1 -- docs
        git restore 'src/theirs/[slug].astro'
        git restore src/theirs/deleted.ts
        git restore '*.md'
        git add src
        git checkout src/theirs/deleted.ts
        echo src/theirs/c.ts | xargs -I {} rm {}
        git commit -m x src/theirs/c.ts
        git rm -r src/theirs
        git clean -fd docs
        git apply theirs.patch
        patch -p1 < theirs.patch
        prettier --write src
        prettier --write "docs/*.md"
        echo x > src/theirs/c.ts
        echo x >> docs/new.md
        cd src/theirs && echo x > new.ts
        cat <<'EOF' > src/theirs/c.ts↵x↵EOF
        cat > src/mine/a.ts <<EOF && rm src/theirs/c.ts↵x↵EOF
        echo x | tee -a src/theirs/c.ts
        sed -I '' s/a/b/ src/theirs/c.ts
        echo x >! src/theirs/c.ts
        ditto /etc/hosts src/theirs/c.ts
        noglob rm src/theirs/c.ts
        echo x > link.ts
        sed -i 's/a/b/' src/mine/a.ts src/theirs/c.ts
        sed -i.bak -e 's/a/b/' docs/*.md
        perl -pi -e 's/a/b/' src/theirs/c.ts
        ruby -pi -e 'gsub(/a/, "b")' src/theirs/c.ts
        gawk -i inplace '{sub(/a/, "b")} 1' src/theirs/c.ts
        sort src/theirs/c.ts | sponge src/theirs/c.ts
        yq -i '.a = 1' docs/theirs.md
        git archive HEAD docs | tar -x docs
        tar xzf old.tgz -C docs
        tar -C docs -xf old.tar --strip-components 1 package/lib
        unzip -o old.zip -d src/theirs
        rm src/{mine/a,theirs/c}.ts
        rm -rf docs
        git ls-files '*.md' | xargs sed -i s/a/b/
        sed -i s/a/b/ $(git diff --name-only -- '*.md')
        find docs -name '*.md' | while read f; do sed -i s/a/b/ "$f"; done
        ls docs/*.md | xargs rm
        find src/theirs -name '*.ts' -print0 | xargs -0 sed -i s/a/b/
        sed -i s/a/b/ $(find docs ! -name '*.txt')
        grep -rl old docs | xargs sed -i s/old/new/
        cd docs && git clean -fd
        epicgate restore --source HEAD src/theirs/c.ts
        inv restore --source HEAD --path .
        mv src/theirs/c.ts src/mine/
        cp README.md docs
        for f in docs/*; do sed -i s/a/b/ "$f"; done
        F=src/theirs; truncate -s 0 "$F/c.ts"
        for f in src/mine/a.ts src/theirs/c.ts; do rm "$f"; done
        find src/theirs -name '*.ts' -exec sed -i 's/a/b/' {} \;
        apply_patch <<'EOF'↵*** Begin Patch↵*** Delete File: src/theirs/c.ts↵*** End Patch↵EOF
    """),
    "is generated": table("""
        echo x > src/generated/api.ts
        rm -rf dist
        prettier --write src/generated/api.ts
        tar -xzf old.tgz
    """),
    "in storage": ["rm -rf storage", "curl -so storage/feed.json localhost", "git checkout -- storage"],
    "hide every": ["pre-commit run", "npx lint-staged"],
    "take back a patch": ["git diff | git apply -R", "git diff | patch -R -p1"],
    "lose what every": ["rm .git/index"],
    "take files away": ["git sparse-checkout set src/mine"],
    "damage the record": ["rm -rf .git/epicgate"],
    "delete any": ["git ls-files -o --exclude-standard | xargs rm", "git rm -rf ."],
    "saved copies": ["rm -rf .git/refs", "rm -rf .git/epicgate-history", "rm -r .git/epicgate-history/refs"],
}
REASONS = {line: reason for reason, lines in REFUSED.items() for line in lines}


@pytest.mark.parametrize("line", HARMLESS)
def test_harmless(template, line):
    assert template.shell(line) == ""


@pytest.mark.parametrize("line", REASONS)
def test_refused_with_a_reason_and_a_way_on(template, line):
    reason, _, way_on = template.shell(line).partition("\n")
    assert REASONS[line] in reason
    assert "epicgate " in way_on or "by name" in way_on or "git worktree" in way_on


def test_half_of_the_table_is_harmless():
    assert len(set(HARMLESS)) >= len(REASONS) >= 75


def double_quoted(text):
    return '"' + "".join(f"\\{each}" if each in '\\"$`' else each for each in text) + '"'


WRAPPERS = (
    lambda line: f"cd src && cd .. && {{ {line}\n}}",
    lambda line: f"cd . ; {line}",
    lambda line: f"( {line}\n) 2>&1",
    lambda line: f"sh -c {shlex.quote(line)}",
    lambda line: f"bash -euo pipefail -c {double_quoted(line)}",
    lambda line: f"CI=1 A='b c' timeout -k 5 60s bash -c {shlex.quote(line)} < /dev/null",
    lambda line: f"if true; then {line}\nfi",
)
PREFIXES = ("CI=1", "timeout 60", "env -u X A=b", "nice -n 5", "command", "time", "npx", "pnpm exec")
SIMPLE = [line for line in (*HARMLESS, *REASONS) if not set(line) & set("\n\\&|;<>()$*#={")]
STEADY = settings(max_examples=250, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@seed(1)
@STEADY
@given(st.sampled_from([*HARMLESS, *REASONS]).filter(lambda line: line[0] != "#"), st.data())
@pytest.mark.slow
def test_wrapping_never_changes_a_verdict(template, line, data):
    wrapped = line
    for wrap in data.draw(st.lists(st.sampled_from(WRAPPERS), min_size=1, max_size=3)):
        wrapped = wrap(wrapped)
    assert template.shell(wrapped) == template.shell(line)


@seed(2)
@STEADY
@given(st.sampled_from(SIMPLE), st.sampled_from(PREFIXES), st.data())
@pytest.mark.slow
def test_prefixes_and_quoting_never_change_a_verdict(template, line, prefix, data):
    quotings = st.sampled_from([shlex.quote, double_quoted, lambda w: f"'{w[:1]}'{double_quoted(w[1:])}"])
    words = [data.draw(quotings)(word) for word in shlex.split(line)]
    assert template.shell(" ".join([prefix, *words])) == template.shell(line)


PIECES = sorted({piece for line in (*HARMLESS, *REASONS) for piece in line.split(" ")})
NOISE = st.sampled_from([*"\n\0\\'\"`$(){}<>|&;*", "<<", "${", "$'", "''", "\ud800", "--"]) | st.text(
    max_size=3
)


@seed(3)
@settings(STEADY, max_examples=500)
@given(st.lists(st.sampled_from(PIECES) | NOISE, max_size=10), st.sampled_from([" ", " ", ""]))
@pytest.mark.slow
def test_no_line_crashes_the_guard(template, pieces, gap):
    assert isinstance(template.shell(gap.join(pieces)), str)


@seed(4)
@STEADY
@given(st.sampled_from([*HARMLESS, *REASONS]), st.data())
def test_no_cut_or_spoiled_line_crashes_the_guard(template, line, data):
    start, end = sorted(data.draw(st.integers(0, len(line))) for _ in range(2))
    assert isinstance(template.shell(line[:start] + data.draw(NOISE) + line[end:]), str)


@pytest.mark.parametrize(
    "line",
    [
        "true && " * 3000 + "git stash",
        "true | " * 3000 + "git stash",
        "for a in 1 2 3 4 5 6 7 8; do " * 12 + "echo $a; " + "done; " * 12 + "git stash",
        "echo " + "{a,b}" * 40 + "; git stash",
        "A=xx; " + "A=$A$A; " * 60 + "git stash",
        "cat > src/mine/big <<'EOF'\n" + "line $(x)\n" * 50_000 + "EOF\ngit stash",
        "( " * 2000 + "git stash" + " )" * 2000,
    ],
    ids=["list", "pipeline", "loops", "braces", "doubling", "here-document", "nesting"],
)
def test_a_huge_line_is_still_refused(template, line):
    assert template.shell(line)


@pytest.mark.parametrize(
    "line", ["bash --norc", "cd src && exec sh -i", "env /bin/zsh", "sudo -s", "sh | cat"]
)
def test_a_shell_with_no_command_is_refused(template, line):
    assert "cannot see what is then typed into it" in template.shell(line)


@pytest.mark.parametrize("line", ["git stash", "pnpm add zod", "spacetime publish", "sh -c 'pnpm run build'"])
def test_a_private_view_is_no_way_round_the_guard(template, line):
    assert template.shell(f"epicgate alone --card mine -- {line}") == template.shell(line) != ""


def test_an_install_is_pointed_at_the_command_that_adds_a_package(template):
    assert "epicgate install --add PACKAGE --reason TEXT" in template.shell("pnpm add zod")


def test_a_worker_neither_dispatches_nor_recovers_another_card(tree):
    lines = ["inv dispatch --agent claude", "epicgate card.recover theirs --forget --reason 'in my way'"]
    tree.claim("later", "ada")
    assert tree.shell("epicgate card.recover later", "ada") == ""
    for line in lines:
        assert "coordinator" in tree.shell(line, "ada")
        assert tree.shell(line, "boss") == ""


def test_a_wide_character_after_a_brace_does_not_crash_the_parser(template):
    line = "echo {1..\U000e0100} ${\U0010fff0}; rm docs/{\U000e0100,x}.md"
    answer = template.hook("claude", template.event("Bash", {"command": line})).expect(2)
    assert "owns docs/\U000e0100.md" in answer.err


def test_a_redirection_belongs_to_the_last_command_and_its_folder():
    calls = read_calls("cd a && echo x > f y", "/top")
    assert [(call.words, call.cwd) for call in calls] == [
        ((">", "f"), "/top/a"),
        (("echo", "x", "y"), "/top/a"),
    ]
