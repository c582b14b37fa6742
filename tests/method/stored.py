"""A state as it comes back from a file that holds only JSON and numeric arrays."""

import json

import numpy as np


def through_storage(state):
    arrays = []

    def set_aside(array):
        assert array.dtype.kind in "fiub"
        arrays.append(np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape))
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=set_aside, allow_nan=False)
    return json.loads(text, object_hook=lambda d: arrays[d["array"]] if "array" in d else d)
