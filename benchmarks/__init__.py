"""Speed, memory and quality, each measured beside a baseline."""
