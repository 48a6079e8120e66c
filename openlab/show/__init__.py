"""The lab in a browser: pages rendered from the record, and the few operations that they call."""
