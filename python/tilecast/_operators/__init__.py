"""One record for each operator. The tuner and replay look operators up in `registry`."""
