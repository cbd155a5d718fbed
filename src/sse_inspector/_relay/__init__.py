"""Passing a stream on from a gateway, without ever turning its failure into a success."""
