"""The Ray that a command runs on: the user's cluster, or one of its own that leaves nothing behind."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from palettedb_core import extras
from palettedb_core.errors import InvalidArgumentError, PaletteDBError, UnavailableError


@contextmanager
def ray_session(address: str) -> Iterator[None]:
    """With no address it starts Ray here. Ray reads these settings when it is imported."""
    if address.startswith("ray://"):
        raise InvalidArgumentError(
            "Ray Data does not run through ray://; give HOST:PORT on a node of the cluster"
        )
    is_local = address in ("", "local")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if is_local:
        # Whoever reaches Ray's ports runs code, so they are on loopback and ask for a token.
        os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    with extras.required("ray", "to search a data set where it lies"):
        import ray
        import ray.data

        from palettedb_ray.stages import ENVIRONMENT, NODE_VARIABLES

    from palettedb.cores import cores

    with ExitStack() as stack:
        own: dict[str, Any] = {"runtime_env": ENVIRONMENT}  # so that every stage has the same workers
        if is_local:  # what Ray spills has thumbnails
            os.environ |= NODE_VARIABLES
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
            )
            own |= {"num_cpus": cores(), "include_dashboard": False, "_temp_dir": folder}
        stack.callback(ray.shutdown)
        try:
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **own)
        except (ConnectionError, ray.exceptions.RayError) as error:
            raise UnavailableError(
                f"cannot reach Ray at {address or 'this machine'}: {_last_line(error)}"
            ) from None
        except OSError as error:  # the paths of its sockets have a limit
            raise UnavailableError(
                f"cannot start Ray, for which TMPDIR must be short: {_last_line(error)}"
            ) from None
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        ray.data.DataContext.get_current().enable_progress_bars = sys.stderr.isatty()
        try:
            yield
        except ray.exceptions.RayError as error:
            raise PaletteDBError(f"a task failed on Ray: {_last_line(error)}") from None


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
