"""Links between the service and annotation tools."""
