"""The mathematics of formulas: their functions, types, derivatives and schedule.

This package generates no code. The `formulas` pass uses it to build each formula's steps, and backends spell them.
"""
