"""The gate decides what is green: narrow, the boundary, seals, blame and the audit."""
