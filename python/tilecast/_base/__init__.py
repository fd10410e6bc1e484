"""What every stage uses: chip files, argument checks, files, progress and processes."""
