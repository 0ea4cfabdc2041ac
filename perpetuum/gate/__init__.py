"""The steps that an attempt must pass, cheapest first."""
