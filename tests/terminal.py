"""The command on a terminal of its own."""

import os
import pty
import re
import select
import subprocess
import termios
import time


class Terminal:
    def __init__(self, command, *words, kind="xterm"):
        self.master, self.slave = pty.openpty()
        self.usual = termios.tcgetattr(self.slave)
        self.seen = b""
        self.process = subprocess.Popen(
            # A signal that the tests ignore, as under nohup, would stay ignored in the command.
            ["env", "--default-signal", command.path, *words],
            stdin=self.slave,
            stderr=self.slave,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env={**os.environ, "TERM": kind},
        )

    def expect(self, pattern):
        deadline = time.monotonic() + 30
        while not (found := re.search(pattern.encode(), self.seen)):
            assert time.monotonic() < deadline, self.seen[-2000:]
            if select.select([self.master], [], [], 0.1)[0]:
                self.seen += os.read(self.master, 65536)
        self.seen = self.seen[found.end() :]

    def expect_restored(self):
        self.expect(r"\x1b\[\?25h\x1b\[\?7h")
        assert termios.tcgetattr(self.slave) == self.usual

    def close(self):
        self.process.kill()
        self.process.communicate()
        os.close(self.master)
        os.close(self.slave)
