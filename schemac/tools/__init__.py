"""Ways to look at operators: explaining one, comparing two libraries, and describing the formats."""
