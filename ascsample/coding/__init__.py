"""What capacity means: approximation sets, a user's own algorithm, and the communication protocol."""
