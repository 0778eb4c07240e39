"""Every figure that the project draws. Importing a module here loads matplotlib."""
