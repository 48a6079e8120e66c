"""Each view gathers what its template shows. None of them writes."""
