"""Entry points through which other packages call bayesfactor."""
