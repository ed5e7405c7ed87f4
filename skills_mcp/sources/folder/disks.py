"""Which disks show every change in a file's status, at once.

A network's file system answers from a cache, one over a bucket gives folders no times, and FAT
has no time of change that a program could not set back.
"""

import os
import sys
from collections.abc import Mapping
from functools import lru_cache

_EXACT_KINDS = frozenset(
    {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}
)


@lru_cache(maxsize=256)
def shows_every_change(device: int) -> bool:
    """`device` is a file's `st_dev`. A kind of disk that is not known here does not."""
    try:
        if sys.platform == "linux":
            return is_exact_among(f"{os.major(device)}:{os.minor(device)}", _mounts())
        if sys.platform == "darwin":
            return device == os.stat("/Users").st_dev  # the machine's own, which has APFS
    except OSError:
        pass
    return False


def is_exact_among(device: str, mounts: Mapping[str, str]) -> bool:
    """`mounts` has the kind of each device that is mounted."""
    if device in mounts:
        return mounts[device] in _EXACT_KINDS
    # A subvolume has a device of its own. Any other was mounted out of sight, as above a chroot.
    return "btrfs" in mounts.values()


def _mounts() -> dict[str, str]:
    kinds = {}
    with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
        for line in mounts:  # 25 1 254:0 / / rw,relatime shared:1 - ext4 /dev/vda rw
            mount, _, system = line.partition(" - ")
            kinds[mount.split()[2]] = system.split()[0]
    return kinds
