"""A small-sample study: every estimate of one rule's error, or one gate's net gain, on few rows."""
