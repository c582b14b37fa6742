"""The kinds of gate. Each fits a rule to labelled cases; `demur.Gate` chooses among them."""
