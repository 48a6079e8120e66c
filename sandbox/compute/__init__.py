"""Back ends that run a job."""
