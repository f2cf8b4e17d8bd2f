"""Go, with its modules."""

from epicgate.ecosystems.protocol import Ecosystem, late


class Go(Ecosystem):
    name = "go"
    sources = "**/*.go"
    manifests = ("go.mod",)
    lockfiles = ("go.sum",)
    check_variables = "GOFLAGS GOOS GOARCH GOEXPERIMENT GOTOOLCHAIN GOWORK CGO_ENABLED"
    scratch_names = (r"\.cache/go-build",)
    outside_scratch_names = ("go/telemetry",)
    selectors = {"go": "test {selected}"}
    selective_tools = ("go",)

    adder = late("setup")
    tool_caches = late("caches:CACHES")
    reporting = late("results")
    read_output = late("results")
    suite = late("results:SUITE")
    related = late("related")
    left_out = late("related")
    projects = late("setup")
    usual = late("setup")
    tool_uses = late("setup")
    complete = late("setup")


ECOSYSTEM = Go()
