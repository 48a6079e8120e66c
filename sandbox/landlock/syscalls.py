"""The seccomp filter: the system calls that Landlock leaves open, and what becomes of each."""

from __future__ import annotations

import ctypes
import errno
import os
import struct

from openlab.sandbox.landlock import files, kernel

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # Column, and audit code.
# Each call's number on x86-64 and on ARM64, which lacks the older ones.
_TABLE = """
    open:2:- ioctl:16:29 shmget:29:194 shmat:30:196 shmctl:31:195 socket:41:198 connect:42:203
    sendto:44:206 sendmsg:46:211 socketpair:53:199 kill:62:129 semget:64:190 semop:65:193
    semctl:66:191 msgget:68:186 msgsnd:69:189 msgrcv:70:188 msgctl:71:187 fcntl:72:25
    truncate:76:45 link:86:- unlink:87:- chmod:90:- fchmod:91:52 chown:92:- fchown:93:55
    lchown:94:- rt_sigqueueinfo:129:138 setpriority:141:140 sched_setparam:142:118
    sched_setscheduler:144:119 prctl:157:167 setxattr:188:5 lsetxattr:189:6 fsetxattr:190:7
    removexattr:197:14 lremovexattr:198:15 fremovexattr:199:16 tkill:200:130
    sched_setaffinity:203:122 semtimedop:220:192 tgkill:234:131 mq_open:240:180 mq_unlink:241:181
    add_key:248:217 request_key:249:218 keyctl:250:219 ioprio_set:251:30 openat:257:56
    fchownat:260:54 unlinkat:-:35 linkat:-:37 fchmodat:268:53 rt_tgsigqueueinfo:297:240
    prlimit64:302:261 sendmmsg:307:269 sched_setattr:314:274 seccomp:317:277
    pidfd_send_signal:424:424 io_uring_setup:425:425 openat2:437:437 fchmodat2:452:452
    setxattrat:463:463 removexattrat:466:466 file_setattr:469:469
    stat:4:- fstat:5:80 lstat:6:- newfstatat:262:79 statx:332:291
"""  # `link` and `unlink` are wanted only as glibc's semaphores make them, in one form a machine.

SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# Their first argument is a process, or 0 for the caller.
STEERING = ("prlimit64", *(f"sched_set{it}" for it in ("affinity", "attr", "param", "scheduler")))
OPEN_PEER = 0x5441  # TIOCGPTPEER: from a new terminal's master, its other end.

_ALLOW, _ERRNO, _BROKER = 0x7FFF0000, 0x00050000, 0x7FC00000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_WORD, _X32 = 0xFFFFFFFF, 0x40000000
_UNIX, _INET, _INET6, _NETLINK, _STREAM, _SEQPACKET, _TYPE = 1, 2, 10, 16, 1, 5, 0xF
_FAST_OPEN = 0x20000000
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32

# A call's name, its fate, and the conditions for that: (argument, mask, value of those bits).
Rule = tuple[str, int, tuple[tuple[int, int, int], ...]]


def numbers() -> dict[str, int]:
    """Empty on a processor whose numbers are not listed."""
    if (machine := _MACHINES.get(os.uname().machine)) is None:
        return {}
    rows = ((name, each[machine[0]]) for name, *each in (r.split(":") for r in _TABLE.split()))
    return {name: int(number) for name, number in rows if number != "-"}


def _each(names: str | tuple[str, ...], fate: int, *conditions: tuple[int, int, int]) -> list[Rule]:
    listed = names.split() if isinstance(names, str) else names
    return [(name, fate, conditions) for name in listed]


def _sockets(has_network: bool) -> list[Rule]:
    """A datagram names its address as it is sent, so only those that must connect are made."""
    rules = _each("connect", _BROKER)
    for kind in (_STREAM, _SEQPACKET):
        rules += _each("socket socketpair", _ALLOW, (0, _WORD, _UNIX), (1, _TYPE, kind))
    rules += _each("socket", _ALLOW, (0, _WORD, _NETLINK), (2, _WORD, 0))  # To list interfaces.
    for family in (_INET, _INET6):
        rules += _each("socket", _ALLOW if has_network else _BROKER, (0, _WORD, family))
    rules += _each("socket socketpair", _ERRNO | errno.EACCES)
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # These would connect.
        rules += _each(name, _ERRNO | errno.ENOTSUP, (flags, _FAST_OPEN, _FAST_OPEN))
    return rules


def _files(version: int, has_devices: bool) -> list[Rule]:
    rules = _each("chmod fchmod fchmodat link linkat unlink unlinkat", _BROKER)
    rules += _each("chown fchown lchown fchownat", _ERRNO | 0)  # Archives ask. Nothing is done.
    rules += _each("setxattr lsetxattr fsetxattr", _ERRNO | errno.ENOTSUP)
    rules += _each("removexattr lremovexattr fremovexattr", _ERRNO | errno.ENOTSUP)
    rules += _each("ioctl", _BROKER, (1, _WORD, OPEN_PEER))
    if version < files.TRUNCATE_ABI:
        rules += _each("truncate", _ERRNO | errno.EACCES)
        for name, flags in (("open", 1), ("openat", 2)):
            for mode in (os.O_RDONLY, os.O_ACCMODE):  # Neither asks Landlock for leave to write.
                bits = (flags, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC)
                rules += _each(name, _ERRNO | errno.EACCES, bits)
    for flag in (os.O_EXCL, os.O_NOFOLLOW):  # As glibc opens shared memory.
        rules += _each("openat", _BROKER, (2, os.O_ACCMODE | flag, os.O_RDWR | flag))
    for mode in (os.O_WRONLY, os.O_RDWR) if has_devices else ():  # As CUDA names its threads.
        rules += _each("openat", _BROKER, (2, os.O_ACCMODE, mode))
    return rules


def _sizes() -> list[Rule]:
    rules = _each("stat lstat fstat newfstatat statx", _BROKER)
    for name, flags in (("open", 1), ("openat", 2)):  # This mode needs no leave, and can seek.
        rules += _each(name, _ERRNO | errno.EACCES, (flags, os.O_ACCMODE, os.O_ACCMODE))
    return rules


def _processes(version: int) -> list[Rule]:
    rules = _each(STEERING, _ALLOW, (0, _WORD, 0))
    rules += _each((*STEERING, "setpriority"), _BROKER)
    rules += _each("ioprio_set", _ERRNO | errno.EPERM)
    # Or the broker could no longer read its requests.
    rules += _each("prctl", _ERRNO | 0, (0, _WORD, kernel.SET_DUMPABLE))
    if version < files.SCOPE_ABI:
        rules += _each(SIGNALS, _BROKER) + _each("pidfd_send_signal", _ERRNO | errno.ENOSYS)
        # Each names a process that is to be signalled when a file is ready.
        for name, request in (("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902)):
            rules += _each(name, _ERRNO | errno.EPERM, (1, _WORD, request))
    return rules


# What all of a user's processes share, and other ways to make the calls above.
_ABSENT = """
    shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink
    add_key request_key keyctl io_uring_setup openat2 fchmodat2 setxattrat removexattrat
    file_setattr
"""


def _program(rules: list[Rule]) -> bytes:
    """Classic BPF, in which the first rule that matches wins."""
    known, absent = numbers(), (_RETURN, 0, 0, _ERRNO | errno.ENOSYS)
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _MACHINES[os.uname().machine][1]), absent]
    code += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32), absent]
    for name, fate, conditions in rules:
        if name in known:
            block = [(_RETURN, 0, 0, fate)]
            for argument, mask, value in conditions:
                test = [(_AND, 0, 0, mask), (_IF_EQUAL, 0, len(block), value)]
                block = [(_LOAD, 0, 0, 16 + 8 * argument), *test, *block]
            code += [(_LOAD, 0, 0, 0), (_IF_EQUAL, 0, len(block), known[name]), *block]
    return b"".join(struct.pack("HBBI", *each) for each in (*code, (_RETURN, 0, 0, _ALLOW)))


def restrict(version: int, has_network: bool, has_devices: bool, hides_sizes: bool) -> int:
    """Filter this process. Returns the descriptor on which a broker hears of its calls."""
    rules = _sockets(has_network) + _files(version, has_devices) + _processes(version)
    rules += _sizes() if hides_sizes else []
    code = _program(rules + _each(_ABSENT, _ERRNO | errno.ENOSYS))
    kept = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(kept))
    try:
        return kernel.syscall(numbers()["seccomp"], 1, _NEW_LISTENER | _WAIT_KILLABLE, program)
    except OSError:  # Before Linux 5.19, a signal may interrupt a call that the broker has taken.
        return kernel.syscall(numbers()["seccomp"], 1, _NEW_LISTENER, program)
