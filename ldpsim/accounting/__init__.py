"""Privacy arithmetic."""
