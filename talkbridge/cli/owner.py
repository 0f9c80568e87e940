"""Lets root work on the state as the user who owns it."""

import os
import pwd
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from talkbridge.store import StoreError


@contextmanager
def as_owner(folder: Path) -> Iterator[None]:
    """When run as root, act as the folder's owner or, if it does not exist yet, as its parent's owner.

    A file that root made there would lock the daemon out, and root must not follow a link planted there. The
    owner may be unable to read root's Python, so the block must not be the first to import a module.
    """
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))  # noqa: PTH110
    owner = nearest.stat()
    if os.geteuid() == owner.st_uid:
        yield
    elif os.geteuid() == 0:
        with _as_user(owner.st_uid, owner.st_gid), _with_home_of(owner.st_uid):
            yield
    elif nearest == folder and not os.access(folder, os.W_OK):
        raise StoreError(f"{folder} belongs to another user: run this command as that user, or with sudo")
    else:
        yield


def check_not_intruding(folder: Path) -> None:
    """Refuse to run the daemon as root on another user's state, which would lock that user out."""
    if os.geteuid() == 0 and folder.is_dir() and (uid := folder.stat().st_uid):
        raise StoreError(f"{folder} belongs to user {uid}: run the bridge as that user, not as root")


def check_install_readable() -> None:
    """Raise `StoreError` if this user cannot read Python or talkbridge. Call it inside `as_owner`."""
    for part in (os.__file__, __file__):
        if not os.access(part, os.R_OK):
            raise StoreError(
                f"the state's owner cannot read {Path(part).parent}, so it cannot run this talkbridge: "
                "install it with the system's Python, outside /root"
            )


@contextmanager
def _as_user(uid: int, gid: int) -> Iterator[None]:
    own = (os.getuid(), os.getgid(), os.getegid(), os.getgroups())
    os.setgroups(_groups_of(uid, gid))
    os.setegid(gid)
    _set_real_ids(uid, gid)
    os.seteuid(uid)
    try:
        yield
    finally:
        own_uid, own_gid, own_egid, own_groups = own
        os.seteuid(0)
        _set_real_ids(own_uid, own_gid)
        os.setegid(own_egid)
        os.setgroups(own_groups)


@contextmanager
def _with_home_of(uid: int) -> Iterator[None]:
    """Set HOME to the user's home, since programs such as git fail on root's unreadable settings."""
    own = os.environ.pop("HOME", None)
    with suppress(KeyError):
        os.environ["HOME"] = pwd.getpwuid(uid).pw_dir
    try:
        yield
    finally:
        os.environ.pop("HOME", None)
        os.environ.update({"HOME": own} if own else {})


def _set_real_ids(uid: int, gid: int) -> None:
    """Set the real user and group ids, since a shell would switch back to them and run commands as root.

    Only the saved id stays root's, and no program that is started inherits that.
    """
    if sys.platform != "darwin":  # which has no such call
        os.setresgid(gid, -1, -1)
        os.setresuid(uid, -1, -1)


def _groups_of(uid: int, gid: int) -> list[int]:
    try:
        return os.getgrouplist(pwd.getpwuid(uid).pw_name, gid)
    except KeyError:  # a container's user has no name on the host
        return [gid]
