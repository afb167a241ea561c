"""What each release has stored, and the script that records it."""
