"""Many files under one study: which files, the settings of each, and the summary of each."""
