"""Files in, tidy tables out: readers, column matching, importers, public sets."""
