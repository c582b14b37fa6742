"""From a dataset and a spec to a result, with no input or output."""
