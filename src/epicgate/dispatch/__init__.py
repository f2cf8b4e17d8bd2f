"""Takes an epic's open cards to a seal, by starting a worker for each."""
