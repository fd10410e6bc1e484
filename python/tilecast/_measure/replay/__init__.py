"""Simulating the operators of a profile with tilecast.ops."""
