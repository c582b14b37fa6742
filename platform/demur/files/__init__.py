"""Reading tables from files, exporting CSV, and saving and loading models."""
