"""This package shows the API's answers in a terminal, as JSON, and in GitHub Actions."""
