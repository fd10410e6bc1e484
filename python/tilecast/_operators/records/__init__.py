"""One record for each kernel of tilecast.ops, by family."""
