"""What leaves the process: atomic files, progress bars and the plumbing of plots."""
