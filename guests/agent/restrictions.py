"""What a sandbox's first process gives up, for itself and for every process after it."""

import ctypes
import errno
import os
import resource
import struct

libc = ctypes.CDLL(None, use_errno=True)

SECCOMP_ALLOW, SECCOMP_ERRNO, SECCOMP_MASKED_EQUAL = 0x7FFF0000, 0x00050000, 7
CLONE_NEWIPC = 0x08000000
REFUSED_CALLS = {
    # In a user namespace of its own, a program could mount a tmpfs of any size.
    "mount": errno.EPERM,
    "fsopen": errno.EPERM,
    # A ring keeps files open where /proc does not list them.
    "io_uring_setup": errno.ENOSYS,
    "memfd_secret": errno.ENOSYS,
    # A filter cannot read its flags. The C library falls back on `clone`.
    "clone3": errno.ENOSYS,
}

LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446
LANDLOCK_PATH_BENEATH = 1
# Writing to a file (bit 1), and making any kind of entry (bits 6 to 12).
LANDLOCK_WRITING = 0b1_1111_1100_0010
STILL_WRITABLE = "/dev", "/proc", "/run", "/tmp", "/var/lib"
MAX_FILE_BYTES_WITHOUT_LANDLOCK = 64 * 1024


def refuse_unmeasurable_calls() -> None:
    """Refuse the system calls that would hold memory or files where the host cannot see them."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(SECCOMP_ALLOW))

    def refuse(name: str, error: int, flag: int = 0) -> None:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        has_flag = struct.pack("IIQQ", 0, SECCOMP_MASKED_EQUAL, flag, flag)
        action, conditions = SECCOMP_ERRNO | error, int(bool(flag))
        if seccomp.seccomp_rule_add_array(rules, action, number, conditions, has_flag):
            raise OSError(f"libseccomp does not know {name}")

    for name, error in REFUSED_CALLS.items():
        refuse(name, error)
    for name in ("clone", "unshare"):
        refuse(name, errno.EPERM, CLONE_NEWIPC)
    if code := seccomp.seccomp_load(rules):
        raise OSError(f"the seccomp filter was refused: {os.strerror(-code)}")


def allow_only_deleting_in_home() -> None:
    """A read-only mount would stop deleting too."""
    handled = struct.pack("Q", LANDLOCK_WRITING)
    rules = libc.syscall(LANDLOCK_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if rules < 0:  # The kernel has no Landlock.
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES_WITHOUT_LANDLOCK,) * 2)
        return
    for path in STILL_WRITABLE:
        rule = struct.pack("=Qi", LANDLOCK_WRITING, os.open(path, os.O_PATH))
        libc.syscall(LANDLOCK_ADD_RULE, rules, LANDLOCK_PATH_BENEATH, rule, 0)
    if libc.syscall(LANDLOCK_RESTRICT_SELF, rules, 0):
        raise OSError(ctypes.get_errno(), "Landlock's rules were refused")
