"""The bridge as a process: SIGTERM and SIGINT stop it, and SIGHUP reloads it."""

import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio

from talkbridge.common.logs import configure_logs
from talkbridge.config import Config
from talkbridge.daemon.bridge import Bridge, admin_error

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def run_daemon(config: Config, *, reload_on_save: bool = False) -> None:
    """Run the bridge in this process until a signal stops it. Raises `ConfigError` or `StoreError`."""
    _fill_closed_streams()
    configure_logs(config.log_level)
    try:
        anyio.run(_run, config, reload_on_save)
    finally:
        _drop_unwritable_log()


async def _run(config: Config, reload_on_save: bool) -> None:
    bridge = Bridge(config)
    try:
        with anyio.open_signal_receiver(*_SIGNALS) as signals:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)  # `__main__` has held them until now
            async with anyio.create_task_group() as group:
                group.start_soon(_handle_signals, signals, bridge)
                if reload_on_save:
                    group.start_soon(bridge.reload_on_save)
                await bridge.run()
                group.cancel_scope.cancel()
    except BaseExceptionGroup as errors:
        raise admin_error(errors) from None
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a late one must not change the exit code


async def _handle_signals(signals: AsyncIterator[signal.Signals], bridge: Bridge) -> None:
    """Stop or reload on each signal. Any number of SIGHUPs during a reload cause one more reload."""
    ask, asked = anyio.create_memory_object_stream[None](1)

    async def reload() -> None:
        async for _ in asked:
            await bridge.reload()

    async with ask, asked, anyio.create_task_group() as group:
        group.start_soon(reload)
        async for received in signals:
            if received == signal.SIGHUP:
                with suppress(anyio.WouldBlock):
                    ask.send_nowait(None)
            else:
                bridge.stop()


def _fill_closed_streams() -> None:
    """Open /dev/null on any closed standard stream, or the next file opened would get what is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _drop_unwritable_log() -> None:
    """Drop standard error if it cannot be flushed, since Python would then exit with 120."""
    try:
        if sys.stderr:
            sys.stderr.flush()
    except OSError:
        sys.stderr = None
