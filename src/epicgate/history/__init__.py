"""The private history: every saved byte, who changed it, and the way back."""
