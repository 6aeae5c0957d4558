"""The kinds of judge, a file each, behind one protocol."""
