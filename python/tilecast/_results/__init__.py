"""Simulating a program, and what `chip.result` says about it."""
