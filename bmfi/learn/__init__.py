"""From a dataset to a model: intervals, published and fitted votes, feature selection."""
