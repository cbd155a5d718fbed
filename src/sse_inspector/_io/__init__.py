"""Reading responses, waiting and trying again: async on asyncio and trio, and blocking."""
