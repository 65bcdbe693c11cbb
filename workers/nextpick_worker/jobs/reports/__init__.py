"""The progress report. Only `job` knows of the service, so that a simulation can run all the rest."""
