"""Any error, from any provider or client, as one `Failure` that is safe to log."""
