"""Running a queue: the replay of routing, promises, sampling and monitoring."""
