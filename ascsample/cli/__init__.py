"""The `ascsample` command: arguments and users' files in, text out."""

from .entry import main

__all__ = ["main"]
