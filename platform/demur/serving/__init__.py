"""From a deployed model, through its predictions and their labels, to its realised figures."""
