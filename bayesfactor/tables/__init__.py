"""Parsing of text files, workbooks and in-memory data into tables."""
