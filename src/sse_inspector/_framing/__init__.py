"""Bytes to frames. Each wire format has a file here, and a row in `choice.FRAMINGS`."""
