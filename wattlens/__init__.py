"""The base of wattlens: settings, the 6 s grid, file readers, result stores and the command line."""
