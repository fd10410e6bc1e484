"""The open block, and the program that it records."""
