"""All SQL, and the file formats of a search's results."""
