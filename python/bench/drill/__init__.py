"""Outages played on a moved clock, with and without a breaker."""
