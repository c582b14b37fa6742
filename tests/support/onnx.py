import numpy as np
import onnxruntime
import pandas as pd


def run_onnx(path, frame=None, **arrays):
    """The graph's outputs, with each input that is not among the arrays taken from the frame."""
    session = onnxruntime.InferenceSession(path)
    for wanted in session.get_inputs():
        if wanted.name not in arrays:
            column = frame[wanted.name if wanted.name in frame else wanted.name[len("input_") :]]
            is_text = wanted.type == "tensor(string)"
            cells = column.astype("str").fillna("") if is_text else column
            arrays[wanted.name] = cells.to_numpy(object if is_text else np.float64)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, arrays), strict=True))


def assert_same_verdicts(found, decisions, scores=None):
    scores = np.asarray(decisions["score"] if scores is None else scores)
    assert found["predicted"].tolist() == decisions["predicted"].tolist()
    np.testing.assert_allclose(found["score"], scores, atol=1e-7)
    differing = pd.Series(found["rejected"] != decisions["rejected"].to_numpy())
    assert not differing[abs(scores) > 1e-6].any()
