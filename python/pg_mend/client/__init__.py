"""The client: a small module that only calls the SQL functions of schema mend.

It turns Python's values into arguments, rows into dataclasses and SQLSTATEs into exceptions. Error classes,
waits and states are all decided in the database. It imports nothing from `worker` or `cli`.
"""

from ._client import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
