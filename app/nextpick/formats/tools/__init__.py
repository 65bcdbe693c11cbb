"""The exports of other labelling tools, each read as that tool means it."""
