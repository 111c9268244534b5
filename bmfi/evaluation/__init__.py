"""Scoring any learner on rows it has not seen, and telling real differences from chance."""
