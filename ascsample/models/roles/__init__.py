"""Role mining by multi-assignment clustering."""
