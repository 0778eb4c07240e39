"""Draw the paper's Figures 1 and 2: `python run_highdim.py --sigma 2`. The same as `ascsample highdim`."""

import sys

from ascsample.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["highdim", *sys.argv[1:]]))
