"""File locks, freed when their holder dies. Never delete the file: two could then hold it."""

import fcntl
import os


class FileLock:
    """This lock is not re-entrant. Pass `fd` to a supervisor to keep it until the command is gone."""

    def __init__(self, path: str) -> None:
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)

    def take(self, *, shared: bool = False) -> bool:
        """Takes the lock if it is free. To wait, use `Workspace.wait_until(lock.take, ...)`."""
        try:
            fcntl.flock(self.fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        # Explicitly, so that a daemon that inherited the descriptor does not keep the lock.
        fcntl.flock(self.fd, fcntl.LOCK_UN)

    def __enter__(self) -> "FileLock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
        os.close(self.fd)


def is_held(path: str) -> bool:
    """Says whether a process holds it exclusively. Asking holds it for an instant, so takers must retry."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(fd)
    return False
