"""The parts of asyncio that must know of the program's loop and its end."""

import asyncio
import functools
import threading
import warnings
from collections.abc import Callable, Coroutine
from typing import Any

from .ending import Ending
from .errors import FabricError
from .link import Link
from .loop import TurnLoop
from .source import PROGRAM_FILE


def patch_asyncio(link: Link, loop: TurnLoop, ending: Ending) -> None:
    gather, wait = asyncio.gather, asyncio.wait

    @functools.wraps(gather)
    def watched_gather(*awaitables: Any, **options: Any) -> asyncio.Future:
        future = gather(*awaitables, **options)
        return loop.watch(future) if future.get_loop() is loop else future

    @functools.wraps(wait)
    async def watched_wait(awaitables: Any, **options: Any) -> tuple[set, set]:
        done, pending = await wait([asyncio.ensure_future(one) for one in awaitables], **options)
        if options.get("return_when") == asyncio.FIRST_COMPLETED and asyncio.get_running_loop() is loop:
            ending.losers.extend(pending)
        return done, pending

    def refuse_to_block(*_args: Any, **_options: Any) -> Any:
        advice = "Make this function `async def`, and use `await` in it and before its calls."
        raise FabricError(f"The program already runs in an event loop, which cannot block. {advice}", "unsupported")

    def on_main_thread(replacement: Callable, real: Callable) -> Callable:
        return lambda *args, **options: (replacement if threading.get_ident() == loop._thread_id else real)(
            *args, **options
        )

    def note_unawaited(coroutine: Coroutine) -> None:
        if coroutine.cr_code.co_filename == PROGRAM_FILE:
            link.note(f"A call of {coroutine.__name__}() was never awaited, so it did not run. Use `await`.")

    asyncio.gather, asyncio.wait = watched_gather, watched_wait
    asyncio.run = on_main_thread(refuse_to_block, asyncio.run)
    asyncio.new_event_loop = on_main_thread(lambda: loop, asyncio.new_event_loop)
    loop.run_until_complete = loop.run_forever = refuse_to_block
    warnings._warn_unawaited_coroutine = note_unawaited
