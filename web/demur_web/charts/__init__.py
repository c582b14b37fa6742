"""Altair charts. Pages fetch them after loading, and `static/charts.js` draws and colours them."""

from copy import copy

from altair.utils.schemapi import _PropertySetter

# Altair's chained setters, such as `alt.X("a").scale(...)`, keep the channel they were called on in
# one object for the whole process, so two threads that draw at once would swap their axes. Binding
# a copy gives each call its own.
_bind = _PropertySetter.__get__
_PropertySetter.__get__ = lambda setter, obj, cls: _bind(copy(setter), obj, cls)  # type: ignore[method-assign, no-untyped-call]
