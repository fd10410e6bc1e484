"""Other libraries that a tuned matmul can be taken to."""
