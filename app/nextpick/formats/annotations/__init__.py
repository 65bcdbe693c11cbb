"""Boxes that people have drawn, in files beside a folder of images."""
