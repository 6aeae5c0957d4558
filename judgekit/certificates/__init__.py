"""Issuing a certificate, its baseline, and whether it still holds."""
