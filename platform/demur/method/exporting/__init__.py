"""Fitted models as ONNX graphs. Each function here is the twin of one that answers in Demur."""
