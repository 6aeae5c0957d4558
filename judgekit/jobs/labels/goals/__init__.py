"""What labels are drawn to decide: a certificate, or a score's gate."""
