"""Which disks show every change in a file's status, at once.

A network's file system answers from a cache, one over a bucket gives folders no times, and FAT
has no time of change that a program could not set back.
"""

import os
import sys
from functools import lru_cache

_EXACT_KINDS = frozenset(
    {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}
)


@lru_cache(maxsize=256)
def shows_every_change(device: int) -> bool:
    """`device` is a file's `st_dev`. A kind of disk that is not known here does not."""
    try:
        if sys.platform == "linux":
            return _kinds_of(f"{os.major(device)}:{os.minor(device)}") <= _EXACT_KINDS
        if sys.platform == "darwin":
            return device == os.stat("/Users").st_dev  # the machine's own, which has APFS
    except OSError:
        pass
    return False


def _kinds_of(device: str) -> set[str]:
    """There is none for a part of another mount, such as a subvolume of btrfs."""
    kinds = set()
    with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
        for line in mounts:  # 25 1 254:0 / / rw,relatime shared:1 - ext4 /dev/vda rw
            mount, _, system = line.partition(" - ")
            if mount.split()[2] == device:
                kinds.add(system.split()[0])
    return kinds
