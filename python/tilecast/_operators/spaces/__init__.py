"""The tilings that `tune` tries, by type of tiling."""
