"""What runs in the process that makes one attempt. It needs no database."""
