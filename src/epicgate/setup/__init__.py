"""init and doctor."""
