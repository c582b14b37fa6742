"""Compiled loops that refit a rule many times on each sample of a batch.

A training set is given by `weights[sample, refit, point]`, the number of times that it holds each
point. A rule's kernel writes `out[sample, refit, point]`, the class of each of `points[sample]`.
With `left_out`, those are the sample's own points, and only those of weight 0 need a class.
"""
