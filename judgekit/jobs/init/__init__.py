"""`init`: example files to edit."""
