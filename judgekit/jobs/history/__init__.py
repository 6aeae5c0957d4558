"""`history`: what happened under a certificate."""
