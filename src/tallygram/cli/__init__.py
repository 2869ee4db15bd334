"""The command line. Commands import the library only when they run, which keeps `--help` quick."""
