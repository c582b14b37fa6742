"""The installation as a whole: set-up, upgrades, backups, the demo, and the state of the queue."""
