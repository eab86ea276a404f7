"""Tools that inspect operators: checking a file, explaining an operator, comparing releases, and JSON Schemas."""
