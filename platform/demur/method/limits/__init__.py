"""Limits on the share rejected and on the accepted error: setting, keeping and checking them."""
