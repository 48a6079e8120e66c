"""The steps of `openlab benchmark mle` that the supervisor takes."""
