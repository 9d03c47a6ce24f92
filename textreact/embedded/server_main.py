"""The engine's process: it runs llama.cpp's server until its owner's connection closes.

The owner and this process exchange lines of JSON. The owner sends the settings and receives a
greeting with the server's URL and API key. It may then ask the process to wait for another owner.
"""

import json
import os
import secrets
import signal
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import IO, Any

from textreact.embedded.keep_alive import open_server_socket, wait_for_owner

# Progress reports, cancellation and other slots all wait for the current batch. On a CPU,
# larger batches are no faster.
CPU_BATCH_TOKENS = 64
LOG_ERRORS_ONLY = 1
LOG_FLUSH_SECONDS = 0.3  # llama.cpp writes its log from a thread, and has no call to flush it.


def send_message(stream: IO[bytes], message: object) -> None:
    stream.write(json.dumps(message).encode() + b"\n")
    stream.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The owner decides what Ctrl-C means.
    os.umask(0o077)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keep llama.cpp's output out of the replies.
    requests = os.fdopen(os.dup(0), "rb")
    settings = json.loads(requests.readline())
    greeting: Future[dict[str, Any]] = Future()
    monitor = threading.Thread(target=_watch_owner, args=[requests, replies, greeting], daemon=True)
    monitor.start()
    api_key = secrets.token_urlsafe(32)
    try:
        server = _start_server(settings, api_key)
    except Exception as error:
        time.sleep(LOG_FLUSH_SECONDS)
        print(error, flush=True)
        os._exit(1)
    greeting.set_result({"url": server.listening_address, "api_key": api_key, "settings": settings})
    send_message(replies, greeting.result())
    monitor.join()


def _start_server(settings: dict[str, Any], api_key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["model_path"]
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [api_key]
    params.ui = params.warmup = False
    params.verbosity = LOG_ERRORS_ONLY
    # The slots share one cache of fixed size, so memory does not grow with use.
    params.n_ctx, params.n_parallel = settings["cache_tokens"], settings["slot_count"]
    params.kv_unified, params.cache_ram_mib, params.cache_idle_slots = True, 0, False
    params.slot_save_path = settings["prefix_directory"] + os.sep
    thread_count = settings["thread_count"] or _count_cores()
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count
    # By default, llama.cpp moves as many layers to a GPU as fit.
    device_types = xllamacpp.ggml_backend_dev_type
    cpu_types = (
        device_types.GGML_BACKEND_DEVICE_TYPE_CPU,
        device_types.GGML_BACKEND_DEVICE_TYPE_ACCEL,
    )
    if all(device["type"] in cpu_types for device in xllamacpp.get_device_info()):
        params.n_batch = params.n_ubatch = CPU_BATCH_TOKENS
        params.fit_params = False
    return xllamacpp.Server(params)


def _count_cores() -> int:
    """Count the physical cores that this process may use, but use both threads of a single core."""
    import psutil

    has_affinity = hasattr(psutil.Process, "cpu_affinity")
    usable_count = len(psutil.Process().cpu_affinity()) if has_affinity else os.cpu_count() or 1
    return min(usable_count, max(2, psutil.cpu_count(logical=False) or usable_count))


def _watch_owner(requests: IO[bytes], replies: IO[bytes], greeting: Future[dict[str, Any]]) -> None:
    """Serve requests to wait for another owner. Exit the process on EOF, even during inference."""
    try:
        while line := requests.readline():
            request = json.loads(line)
            with open_server_socket(Path(request["socket_path"])) as server_socket:
                send_message(replies, True)
                with wait_for_owner(server_socket, request["timeout"]) as connection:
                    # These streams keep the connection open after the block.
                    requests, replies = connection.makefile("rb"), connection.makefile("wb")
            send_message(replies, greeting.result())
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
