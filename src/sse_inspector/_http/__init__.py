"""`guard`: inspection and safe retries as an httpx transport."""
