"""Labels as the data sets that trainers read."""
