"""What compiled code is made of: compiler options, vector arithmetic, normal quantiles, random streams."""
