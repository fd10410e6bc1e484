"""Simulation against measurement: replay and calibration."""
