"""What each command does, as a Python function that returns its result and its report."""
