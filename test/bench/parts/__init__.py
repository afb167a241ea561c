"""One module for each part, or for a few that share a workload."""
