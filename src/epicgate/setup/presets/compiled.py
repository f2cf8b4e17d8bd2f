"""Configures Cargo and Go projects."""

from epicgate.ecosystems.project import ProjectFiles
from epicgate.setup.presets.recipe import Recipe


def cargo(project: ProjectFiles) -> Recipe:
    recipe = Recipe(found=["Cargo"], install="cargo fetch")
    # With no lockfile yet, the first command writes one.
    writes = ["target/"] if "Cargo.lock" in project.files else ["target/", "Cargo.lock"]
    verb = "clippy" if project.has("clippy.toml", ".clippy.toml") else "check"
    compiles = f"cargo {verb} --workspace --all-targets --message-format short"
    recipe.step("compile", "Every target, tests too.", compiles, timeout=900, writes=writes, lock="cargo")
    if project.has("rustfmt.toml", ".rustfmt.toml"):
        recipe.step("format", "rustfmt.", "cargo fmt --all --check")
    tests = "cargo test --workspace"
    recipe.step("test", "Only at the boundary.", tests, timeout=1800, writes=writes, lock="cargo")
    recipe.change("rust", ["**/*.rs", "**/Cargo.toml"], "compile")
    return recipe


def go(project: ProjectFiles) -> Recipe:
    recipe = Recipe(found=["Go"], install="go mod download")
    sources = ["**/*.go", "!vendor/", "!**/testdata/"]
    recipe.step(
        "vet", "Compiles every package, tests too, and writes no binary.", "go vet ./...", isolate=True
    )
    recipe.check("format", "gofmt -l exits 0 whatever it lists.", "gofmt -l {files} | (! grep .)")
    recipe.step("test", "Only at the boundary.", "go test ./...", timeout=900)
    recipe.change("go", sources, "vet", "format")
    recipe.change("go-module", ["go.{mod,sum}"], "vet")
    return recipe
