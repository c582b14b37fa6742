"""What a person should see first. Nothing here stores anything."""
