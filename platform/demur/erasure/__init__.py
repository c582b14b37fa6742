"""Erasing cases and rows on request or by age, legal holds, and the record of what was erased."""
