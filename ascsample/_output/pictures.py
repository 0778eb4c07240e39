"""What can be said of picture files without loading matplotlib."""

FORMATS = ("png", "pdf", "svg")
USUAL_FORMATS = ("png", "pdf")
DPI = 130
DPI_RANGE = 30, 1200  # the widest figure then takes 350 MB
