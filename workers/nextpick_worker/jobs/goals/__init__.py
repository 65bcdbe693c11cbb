"""The job that takes a goal one step on, and what it reads and stores for the rule of the goal."""
