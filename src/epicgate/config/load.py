"""Loads epic.toml, validating it once for each content: importing pydantic would double a cached narrow."""

import io
import os
import pickle
from collections.abc import Callable
from hashlib import sha256

from epicgate import __version__
from epicgate.config import globs, model
from epicgate.config.model import Config
from epicgate.config.source import FILE_NAME
from epicgate.config.text import decode


def load(source: bytes | None, cached: bytes | None, keep: Callable[[bytes], None]) -> Config:
    """Returns the config in `source`. `cached` is what an earlier call gave to `keep`, if anything."""
    if source is None:
        return Config()
    # An editable install changes the model without changing the version, and some installers fix all times.
    with os.scandir(os.path.dirname(__file__)) as files:
        stats = {file.name: file.stat() for file in files if file.is_file()}
    code = (__version__, sorted((name, each.st_size, each.st_mtime_ns) for name, each in stats.items()))
    key = sha256(repr(code).encode() + source).digest()
    if cached and cached.startswith(key):
        try:
            config = _ConfigUnpickler(io.BytesIO(cached[len(key) :])).load()
        except Exception:  # a damaged cache is only a slower start
            config = None
        if isinstance(config, Config):
            return config

    from epicgate.config.validate import validate

    config = validate(decode(source, FILE_NAME))
    keep(key + pickle.dumps(config))
    return config


class _ConfigUnpickler(pickle.Unpickler):
    """Builds nothing but config tables, since the cache may have come with a cloned tree."""

    def find_class(self, module: str, name: str) -> type:
        allowed = {kind.__name__: kind for kind in (*model.Table.__subclasses__(), globs.Globs)}
        return allowed[name]
