"""Says where an epic stands: status, briefs and summaries."""
