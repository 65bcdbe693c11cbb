"""The one way in which a job trains, measures and stores the learner that users get."""
