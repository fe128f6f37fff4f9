"""Runs a command on a pseudo-terminal, as a person would."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios


def on_terminal(command, env, cwd=None, answer="yes", meanwhile=lambda: None):
    """Returns the exit code and the screen. If it asks, `meanwhile` runs before the answer is typed."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
    process = subprocess.Popen(
        list(map(str, command)), env={"TERM": "xterm"} | env, cwd=cwd, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    screen = b""
    # Linux ends a pseudo-terminal with an error rather than with an empty read.
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            screen += chunk
            if screen.endswith(b"go ahead: "):
                meanwhile()
                os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    return process.wait(), screen.decode()
