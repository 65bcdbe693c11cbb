"""Times every feature, through each way of calling it, beside the least that the job needs."""
