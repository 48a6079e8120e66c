"""The one table of operations, their handlers, and the views that span rooms."""
