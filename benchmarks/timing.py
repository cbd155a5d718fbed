"""Racing contenders, and printing the results as Markdown tables."""

import asyncio
import gc
import inspect
import random
import time

LOOP = asyncio.new_event_loop()


def race(jobs, rounds=15, pick=min):
    """The CPU seconds of each job. They take turns, so that noise falls on all alike."""
    times = {name: [] for name in jobs}
    for number in range(rounds):
        # In a new order each time: a job inherits the heap that the one before it left.
        for name, job in random.Random(number).sample(list(jobs.items()), len(jobs)):
            gc.collect()
            start = time.process_time()
            if inspect.iscoroutine(result := job()):
                LOOP.run_until_complete(result)
            times[name].append(time.process_time() - start)
    return {name: pick(spent) for name, spent in times.items()}


def over(streams, job):
    """One job that does `job` on each of the streams."""

    async def run_async():
        for chunks in streams:
            await job(chunks)

    def run():
        for chunks in streams:
            job(chunks)

    return run_async if inspect.iscoroutinefunction(job) else run


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)
