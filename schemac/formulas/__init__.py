"""The calculus of `elementwise` formulas: their functions, types, derivatives and schedule. It writes no code."""
