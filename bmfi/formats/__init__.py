"""Reading and writing files: tables, matrices, models and SQL."""
