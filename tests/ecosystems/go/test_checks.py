from support.drafts import drafted, in_narrow, steps, workflow

MODULE = {"go.mod": "module shop\n", "a.go": ""}


def test_a_nested_module_has_checks_of_its_own(tmp_path):
    files = MODULE | {"api/go.mod": "", "api/a.go": "", "_examples/x/go.mod": ""}
    config = drafted(tmp_path, files | workflow("go test -race -coverprofile=c.out ./..."))
    assert {check.cwd for check in config.checks.values()} == {"", "api"}
    assert in_narrow(config, "a.go") == ["go test -race {selected}"]
    assert "go test {selected}" in in_narrow(config, "api/a.go")
    assert "go test -race {selected}" not in in_narrow(config, "api/a.go")
    assert config.checks["test"].writes.matches("c.out")


def test_a_make_target_stays_the_step_and_narrow_selects_within_it(tmp_path):
    makefile = (
        "test:\n\tgo clean -testcache && $(MAKE) one two\none:\n\tgo test -v .\ntwo:\n\tgo test -v ./b\n"
    )
    config = drafted(tmp_path, MODULE | {"Makefile": makefile} | workflow("go get -t ./...\nmake test"))
    assert (steps(config), in_narrow(config, "a.go")) == (["make test"], ["go test {selected}"])


def test_gofmt_is_a_step_only_if_ci_runs_it(tmp_path):
    assert steps(drafted(tmp_path, MODULE | workflow("go vet ./..."))) == ["go vet ./..."]
    lines = ['test -z "$(gofmt -s -l .)"', "go test $(go list ./...)"]
    config = drafted(tmp_path, MODULE | workflow(*lines))
    assert steps(config) == in_narrow(config, "a.go") == lines


def test_the_selection_stands_before_the_flags_of_the_tests_themselves(tmp_path):
    config = drafted(tmp_path, MODULE | workflow("go test -race ./... -golden"))
    assert in_narrow(config, "a.go") == ["go test -race {selected} -golden"]


def test_a_flags_value_is_not_taken_for_a_package(tmp_path):
    config = drafted(tmp_path, MODULE | workflow("go test -bench . -benchmem -run . ./..."))
    assert in_narrow(config, "a.go") == ["go test -run . {selected}"]
