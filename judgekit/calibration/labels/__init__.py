"""The labels themselves: their health, which to get next, and which to hold out."""
