"""The few driver calls that measuring needs. The driver is under every framework, so none has to be known."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_void_p
from typing import Any

from .._install import HotwarpError

_LIBRARY = "libcuda.so.1"
_COMPUTE_CAPABILITY = (75, 76)  # The device attributes for its major and minor number.

_driver: ctypes.CDLL | None = None


def _loaded_driver() -> ctypes.CDLL | None:
    """Never loads it: a world that runs on the CPU must not start CUDA."""
    global _driver
    try:
        _driver = _driver or ctypes.CDLL(_LIBRARY, os.RTLD_NOLOAD)
    except OSError:
        return None
    return _driver


def _devices_in_use(driver: ctypes.CDLL) -> list[int]:
    count, flags, is_active = c_int(), c_int(), c_int()
    driver.cuDeviceGetCount(byref(count))  # Stays 0 until CUDA is started.
    return [
        device
        for device in range(count.value)
        if driver.cuDevicePrimaryCtxGetState(device, byref(flags), byref(is_active)) == 0 and is_active.value
    ]


def _current_context(driver: ctypes.CDLL) -> int | None:
    context = c_void_p()
    driver.cuCtxGetCurrent(byref(context))
    return context.value


def _contexts_in_use(driver: ctypes.CDLL) -> set[int]:
    contexts = {_current_context(driver)}
    for device in _devices_in_use(driver):
        primary = c_void_p()
        if driver.cuDevicePrimaryCtxRetain(byref(primary), device) == 0:
            driver.cuDevicePrimaryCtxRelease_v2(device)  # Its owner keeps it alive.
            contexts.add(primary.value)
    return {context for context in contexts if context}


def wait_for_gpus() -> bool:
    """Waits for all streams of every GPU that this process uses. False if it uses none."""
    driver = _loaded_driver()
    if driver is None:
        return False
    contexts = _contexts_in_use(driver)
    for context in contexts:
        driver.cuCtxPushCurrent_v2(c_void_p(context))
        status = driver.cuCtxSynchronize()
        driver.cuCtxPopCurrent_v2(byref(c_void_p()))
        if status != 0:
            raise HotwarpError(
                f"the GPU's work failed with CUDA error {status}, so its timing is not valid\n"
                "Look for the fault with `hotwarp profile --sanitize`.",
                status=4,
            )
    return bool(contexts)


def describe_gpus() -> dict[str, Any]:
    """The GPUs in use, as benchmark.json's `environment` has them."""
    driver = _loaded_driver()
    if driver is None:
        return {}
    gpus = []
    name, number = ctypes.create_string_buffer(256), c_int()
    for device in _devices_in_use(driver):
        driver.cuDeviceGetName(name, len(name), device)
        capability = []
        for attribute in _COMPUTE_CAPABILITY:
            driver.cuDeviceGetAttribute(byref(number), attribute, device)
            capability.append(str(number.value))
        gpus.append({"name": name.value.decode(), "compute_capability": ".".join(capability)})
    driver.cuDriverGetVersion(byref(number))
    return {"nvidia_gpus": gpus, "cuda": f"{number.value // 1000}.{number.value % 1000 // 10}"} if gpus else {}


@contextmanager
def capture_range() -> Iterator[None]:
    """Tells the profilers to capture this part alone. Without a driver, `hotwarp profile` says what is missing."""
    try:
        driver = ctypes.CDLL(_LIBRARY)
    except OSError:
        driver = None
    if driver is not None:
        if driver.cuInit(0) == 0 and not _current_context(driver):  # cuProfilerStart needs one.
            context = c_void_p()
            driver.cuDevicePrimaryCtxRetain(byref(context), min(_devices_in_use(driver), default=0))
            driver.cuCtxSetCurrent(context)
        driver.cuProfilerStart()
    yield
    if driver is not None:
        driver.cuProfilerStop()
