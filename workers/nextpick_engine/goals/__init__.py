"""The rule of each goal: state in, decision out. The service and the simulator run the same code."""
