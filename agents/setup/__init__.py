"""What `init` puts into a project for each coding client, and `remove` takes out again."""
