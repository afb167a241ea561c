"""Random faults strike the whole chain under write load. `make soak` runs it."""
