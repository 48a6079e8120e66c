"""Papers whose numbers, tables and figures are filled in from the record."""
