"""What the heads for spans and boxes do in a job."""
