"""Sets up an agent: its hook, the instructions that it reads, and a state folder that it can write."""
