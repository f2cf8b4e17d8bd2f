"""Names the files that decide what Go's tools demand."""

from epicgate.ecosystems.suites import Suite

SUITE = Suite(
    support="*_test.go",  # a package's test files are compiled together, and a new one may hold a TestMain
    runners=r"go test|gotestsum",
    settings={r"golangci-lint": ".golangci.*"},
    suppression=r"(?m)^//nolint(:all)?\s*\npackage ",
    missing_name=r"undefined: ([\w.]+)|(\w+) undefined \(|unknown field (\w+)|package (\S+) is not in",
)
