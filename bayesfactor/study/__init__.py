"""The definition of a study, and its TOML file."""
