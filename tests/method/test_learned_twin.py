"""The learned gates' kernel against the same rule, worked out slowly for one case at a time."""

import numpy as np
import pytest
from scipy.stats import entropy

from demur import Gate
from demur.method.classifiers.forest import forest_contributions
from tests.method.answers import answers


def spread(values):
    return entropy(values, base=len(values))


def standardise(columns, standardiser):
    values = columns[standardiser.sources]
    numbers = np.nan_to_num((values - standardiser.centres) / standardiser.scales).clip(-6, 6)
    return np.where(np.isnan(standardiser.categories), numbers, values == standardiser.categories)


def evidence_of(row, inputs, answer, evidence):
    p, slot = np.sort(row)[::-1], evidence.slots[answer]
    many = len(row) > 2
    shape = [
        spread(p),
        row[answer],
        p[1],
        spread(p[:3]) if many else 0,
        spread(p[1:]) if many else 0,
    ]
    logs = np.log(np.maximum(p, evidence.floor))
    gaps = [*np.log1p(logs[0] - logs[1:4]), 0, 0][:3]
    if row[answer] < p[0]:
        gaps[0] = -np.log1p(logs[0] - np.log(max(row[answer], evidence.floor)))
    by_slot = np.bincount(evidence.slots, row)
    surprises = np.log1p(-np.log(np.maximum(by_slot, evidence.floor)) / 4)
    columns = np.array([*shape, *gaps, slot, *surprises, *by_slot, *inputs[evidence.sources]])

    opinion = evidence.opinion
    point = standardise(columns, opinion.standardiser) * opinion.stretch
    similar = (1 + np.linalg.norm(opinion.landmarks.T - point, axis=1) ** 2) ** -2
    estimates = similar @ opinion.regression.weights
    own, rival = estimates[slot], max(np.delete(estimates, slot).max(), -1)
    odds = estimates.clip(0) ** 2
    gain = odds @ evidence.gains[slot] / (odds.sum() + 1e-9)
    return np.append(columns, [own, rival, own - rival, gain])


def leaf(forest, node, columns):
    if forest.columns[node] < 0:
        return forest.numbers[node]
    value = columns[forest.columns[node]]
    right = forest.missing_right[node] if np.isnan(value) else value > forest.numbers[node]
    return leaf(forest, forest.children[node, int(right)], columns)


def steps_down(forest, node, columns):
    """Each column that a case's path tests, with how far that step moves the mean leaf below."""

    def worth(at):
        below = forest.children[at]
        return (
            forest.numbers[at]
            if forest.columns[at] < 0
            else (worth(below[0]) + worth(below[1])) / 2
        )

    while (column := forest.columns[node]) >= 0:
        value = columns[column]
        right = forest.missing_right[node] if np.isnan(value) else value > forest.numbers[node]
        yield column, worth(child := forest.children[node, int(right)]) - worth(node)
        node = child


def test_the_trees_contributions_are_their_steps():
    proba, truth, X = answers(400)
    gate = Gate(kind="boosted").fit(proba, truth, X, cv=2)
    forest, table = gate.rule_.boosted, gate.rule_.evidence.values(gate.read(proba, X, None, None))
    expected = np.zeros((30, table.shape[1]))
    for row, root in np.ndindex(30, len(forest.roots)):
        for column, step in steps_down(forest, forest.roots[root], table[row]):
            expected[row, column] += step
    assert forest_contributions(table[:30], forest.arrays, forest.node_values) == pytest.approx(
        expected
    )


def slowly(row, inputs, answer, rule):
    columns = evidence_of(row, inputs, answer, rule.evidence)
    linear = standardise(columns, rule.standardiser) @ rule.logistic.weights[:, 0]
    trees = sum(leaf(rule.boosted, root, columns) for root in rule.boosted.roots)
    return linear + rule.logistic.intercepts[0], trees + rule.boosted.intercepts[0]


@pytest.mark.parametrize("classes", [2, 3, 40])
def test_the_kernel_agrees_with_its_twin(classes):
    gate = Gate(search="greedy-forward", bins=4).fit(*answers(203, classes), cv=2)
    proba, _, X = answers(300, classes, seed=1)  # More than the kernel takes at a time.
    rule, inputs = gate.candidates_["average"].rule, gate.candidate("average").features_.encode(X)
    own = np.where(np.arange(300) % 5, proba.argmax(axis=1), 1)  # Not always the likeliest.
    logistic, boosted = np.transpose(
        [slowly(*case, rule) for case in zip(proba, inputs, own, strict=True)]
    )
    expected = {"logistic": logistic, "boosted": boosted, "average": (logistic + boosted) / 2}
    for kind, scores in expected.items():
        assert np.ptp(scores) > 0
        np.testing.assert_allclose(
            gate.candidate(kind).scores(proba, X, predicted=own), scores, atol=1e-9
        )
