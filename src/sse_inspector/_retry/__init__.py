"""Whether a request may be sent again, and where. No I/O, and no clock."""
