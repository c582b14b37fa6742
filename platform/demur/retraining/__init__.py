"""From a cause, through a snapshot and a run, to the decision on a challenger."""
