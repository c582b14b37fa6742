"""Stored results side by side, and under other profiles. Nothing here fits or stores anything."""
