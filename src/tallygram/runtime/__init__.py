"""What every layer needs from the machine: files, threads, notes and progress."""
