"""Outages played on a moved clock, on default settings and with a breaker."""
