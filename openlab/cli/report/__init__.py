"""The morning report: composed once as blocks, and written for a terminal, Markdown or HTML."""
