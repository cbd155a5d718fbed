"""The guard: a transport for httpx and httpx2 that inspects, retries and fails over."""
