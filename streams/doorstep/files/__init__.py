"""Reads files of addresses and orders as people save them, a batch at a time."""

from doorstep.files.notes import Notes
from doorstep.files.orders import Orders, read_orders
from doorstep.files.settings import FileSettings
from doorstep.files.tables import notes_on

__all__ = ["FileSettings", "Notes", "Orders", "notes_on", "read_orders"]
