"""Altair charts. Pages fetch them after loading, and `static/charts.js` draws and colours them."""
