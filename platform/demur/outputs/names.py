"""What a column's name suggests, judged by its words. Names only help: the cells must agree."""

import re
from collections.abc import Iterable, Iterator

_WORD = re.compile(r"[0-9]+|[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*")
_MOST_CUTS = 12

_PROBABILITY = {"p", "pr", "prob", "probs", "proba", "probas", "probability", "probabilities"}
_PROBABILITY |= {"phat", "posterior", "softmax"}
_LOG_PROBABILITY = {"logprob", "logprobs", "logp"}
_LOGIT = {"logit", "logits", "logodds", *_LOG_PROBABILITY}
_SCORE = {"score", "scores", "conf", "confidence", "confidences", "certainty", "sigmoid", "fitted"}
_PERCENT = {"pct", "percent", "percentage"}
_ANSWER = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat"}
_CLASS = {"label", "labels", "class", "classes", "target", "y", "answer", "category", "outcome"}
_REPLY = {"response", "output", "decision", "result", "choice", "verdict", "top", "best"}
_TRUTH = {"actual", "actuals", "truth", "true", "gold", "groundtruth"}
_FILLER = {"positive", "pos", "raw", "of", "max", "function", "log", "odds", "calibrated"}
_OUTCOME = {"correct", "incorrect", "right", "wrong", "error", "loss", "residual", "match", "hit"}

# Ordinary tables use these words too, so each counts only together with another sign.
_MODEL = {"model", "classifier", "hat", "guess", "guessed", "scored", "inferred", "argmax"}
_MAYBE_TRUTH = {"gt", "observed", "obs", "reference", "expected"}
_VAGUE = {"p", "pr", "score", "scores", "conf", "confidence", "certainty", *_MODEL}


def words(name: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(name)}


def says_logits(name: str) -> bool:
    own = words(name)
    return bool(own & _LOGIT or own >= {"log", "odds"}) or says_log_probability(name)


def says_log_probability(name: str) -> bool:
    own = words(name)
    return bool(own & _LOG_PROBABILITY or ("log" in own and own & _PROBABILITY))


def says_percentages(name: str) -> bool:
    return "%" in name or bool(words(name) & _PERCENT)


def says_probability(name: str) -> bool:
    return bool(words(name) & _PROBABILITY) and not (says_logits(name) or says_percentages(name))


def says_score(name: str) -> bool:
    """Whether the name has a word for what a model puts out."""
    own = words(name)
    cued = own & {*_PROBABILITY, *_SCORE, *_ANSWER, *_MODEL} or own >= {"decision", "function"}
    return bool(cued) or says_logits(name)


def says_only_score(name: str, topic: set[str]) -> bool:
    """Whether the name says nothing else, apart from the words of the label and its classes."""
    known = _PROBABILITY | _LOGIT | _SCORE | _PERCENT | _ANSWER | _MODEL | _CLASS | _REPLY | _FILLER
    return says_score(name) and all(
        word in known | topic or word.isdecimal() for word in words(name)
    )


def is_vague(name: str) -> bool:
    """Whether an ordinary table might well have this name, as `score` and `p` do."""
    return not says_score(" ".join(words(name) - _VAGUE)) and "y" not in words(name)


def says_answers(name: str) -> bool:
    own = words(name)
    cued = own & _ANSWER or (own & _MODEL and own & (_CLASS | _REPLY))
    return bool(cued) and not own & (_OUTCOME | _TRUTH | _MAYBE_TRUTH)


def may_say_answers(name: str) -> bool:
    """Whether the name would fit a model's answers, if a score stands beside them."""
    own = {word for word in words(name) if not word.isdecimal()}
    return says_answers(name) or bool(own and own <= _CLASS | _REPLY | _MODEL)


def says_truth(name: str, *, beside_outputs: bool = True) -> bool:
    own, truth = words(name), _TRUTH | _MAYBE_TRUTH if beside_outputs else _TRUTH
    cued = own & truth or ("correct" in own and own & _CLASS)
    return bool(cued) and own <= truth | _CLASS | {"ground", "correct", "value"}


def says_outcome(name: str) -> bool:
    return bool(words(name) & _OUTCOME)


def patterns(name: str) -> Iterator[tuple[tuple[str, str], str]]:
    """Each way to read the name as a prefix, a class and a suffix, cut between its words."""
    edges = {edge for word in _WORD.finditer(name) for edge in word.span()}
    edges |= {at + side for at, mark in enumerate(name) if not mark.isalnum() for side in (0, 1)}
    cuts = sorted(edges | {0, len(name)})
    for start in dict.fromkeys(cuts[:_MOST_CUTS] + cuts[-_MOST_CUTS:]):
        for end in cuts[-_MOST_CUTS:]:
            if start < end and (middle := name[start:end].strip()):
                yield (folded(name[:start]), folded(name[end:])), middle


def around(name: str, classes: Iterable[str]) -> Iterator[tuple[tuple[str, str], str]]:
    """The same around each of these classes, for names with no gaps, such as `proba`."""
    for each in classes:
        start = -1
        while (start := name.find(each, start + 1)) >= 0:
            yield (folded(name[:start]), folded(name[start + len(each) :])), each


def folded(text: str) -> str:
    """Text without the differences that a tool makes when it turns a class into a header."""
    return text.casefold().replace(" ", "_")
