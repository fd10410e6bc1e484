"""Searching for tilings: sweep, compare and tune."""
