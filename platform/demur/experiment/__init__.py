"""Running an experiment, from a dataset and a spec to a result. Nothing here does I/O."""
