"""The quality of labels: how annotators agree, and which items need a second look."""
