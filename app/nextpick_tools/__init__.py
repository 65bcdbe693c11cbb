"""What runs on top of the service: the command line, the simulator and `Learner`."""
