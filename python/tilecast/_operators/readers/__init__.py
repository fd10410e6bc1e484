"""From a profile's row to a kernel's arguments, by family."""
