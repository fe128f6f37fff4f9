"""Runs a command on a pseudo-terminal, as a person would."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios


def on_terminal(command, env, cwd=None, answer="yes", meanwhile=lambda: None):
    """Runs a command and returns its exit code and terminal output.

    If the command asks for confirmation, `meanwhile` runs before `answer` is typed.
    """
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
    process = subprocess.Popen(
        list(map(str, command)), env={"TERM": "xterm"} | env, cwd=cwd, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    screen = b""
    # When the command exits, Linux makes a read of its pseudo-terminal fail instead of returning empty.
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            screen += chunk
            if screen.endswith(b"go ahead: "):
                meanwhile()
                os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    return process.wait(), screen.decode()
