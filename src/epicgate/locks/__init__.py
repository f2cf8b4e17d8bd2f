"""Grants leases by one set of rules, stored in SQLite or PostgreSQL and optionally served over HTTP."""
