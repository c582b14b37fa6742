"""A model's outputs, described in a sentence."""

import pandas as pd

from demur.outputs.classes import label_positions
from demur.outputs.shape import Outputs
from demur.outputs.survey import ranking
from demur.wording import counted, quoted

_MOST_CLASSES = 8


def summarise(outputs: Outputs, frame: pd.DataFrame, labels: "pd.Series[str]") -> str:
    classes = outputs.classes
    which = f"{', '.join(classes[:-1])} and {classes[-1]}"
    if len(classes) > _MOST_CLASSES or len(which) > 120 or not which.isprintable():
        which = f"{len(classes):,} classes"
    noun = "scores" if outputs.scale == "probabilities" else outputs.scale
    first = quoted(outputs.columns[0])
    if outputs.partial and noun == "logits":
        noun = "log-probabilities"
    if outputs.form == "each class":
        held = f"best few {noun} among {which}" if outputs.partial else f"{noun} for {which}"
    elif outputs.form == "one score":
        held = f"score for the class {quoted(outputs.positive or '')}, in {first}"
    elif not outputs.predicted:
        held = f"best {counted(len(outputs.named), 'answer')} among {which}, with their {noun}"
    else:
        held = f"answers in {quoted(outputs.predicted)}, with "
        held += f"its confidence in {first}" if outputs.scores else "no score"
    if outputs.predicted and outputs.form != "best few":
        held += f", with its own answers in {quoted(outputs.predicted)}"

    scored = outputs.read(frame)
    if outputs.raw and scored.answers is None:
        scores = frame[outputs.scores[0]].to_numpy()
        area = ranking(scores, (labels == outputs.positive).to_numpy())[0]
        return f"Your model's {held}; its AUC is {area:.2f}. Each run calibrates it."
    truth = label_positions(labels, classes)
    right = (scored.chosen == truth).mean()
    share = f"{right:.0%}" if right <= 0.99 or right == 1 else f"{min(right, 0.9999):.2%}"
    return f"Your model's {held}; it is right on {share} of the rows."
