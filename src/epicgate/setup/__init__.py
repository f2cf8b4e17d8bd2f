"""Sets a repository up (init), and looks for what is wrong with its set-up (doctor)."""
