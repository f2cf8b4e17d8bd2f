"""narrow runs the smallest checks that prove one worker's change."""
