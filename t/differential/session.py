"""A long-lived psql."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass

SUCCESS = "00000"
FIELD, NULL = "\x1f", "\x1e"
LAST_LINE = re.compile(rb"\x1d\w*\n")  # a lost connection has no SQLSTATE
FORGET_ERROR = f"\\set LAST_ERROR_SQLSTATE {SUCCESS}\n\\set LAST_ERROR_MESSAGE ''"
SHOW_ERROR = "\\echo :LAST_ERROR_MESSAGE\n\\echo '\\035':LAST_ERROR_SQLSTATE"


class SessionError(Exception):
    pass


@dataclass
class Answer:
    sqlstate: str
    rows: list[str]  # fields are joined by FIELD
    messages: str
    error: tuple[str, str]  # the SQLSTATE and the primary message


class Session:
    def __init__(self):
        self.history = []
        self.messages = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.read_to = 0
        self.psql = subprocess.Popen(
            ["psql", "-XqAtw", "-F", FIELD, "-P", f"null={NULL}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.messages,
            env={**os.environ, "PGCLIENTENCODING": "UTF8"},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.psql.communicate()
        self.messages.close()

    def new_messages(self):
        messages = os.pread(self.messages.fileno(), 1 << 24, self.read_to)
        self.read_to += len(messages)
        return messages.decode(errors="replace")

    def ask(self, script):
        """The error is the script's last.  No value may hold a newline."""
        output = bytearray()
        try:
            self.psql.stdin.write(f"{FORGET_ERROR}\n{terminated(script)}\n{SHOW_ERROR}\n".encode())
            self.psql.stdin.flush()
            while not LAST_LINE.search(output[-8:]):
                output += (chunk := self.psql.stdout.read1(1 << 20))
                if not chunk:
                    raise BrokenPipeError
        except BrokenPipeError:
            raise SessionError(f"psql lost its connection: {self.new_messages()}") from None
        *rows, message, last = output.decode(errors="backslashreplace").split("\n")[:-1]
        return Answer(last[1:], rows, self.new_messages(), (last[1:], message))

    def rows(self, script):
        answer = self.ask(script)
        if answer.sqlstate != SUCCESS:
            raise SessionError(f"{script[:200]}: {answer.messages}")
        return answer.rows

    def keep(self, script):
        """Runs what must succeed, and adds it to the history."""
        self.history.append(terminated(script))
        self.rows(script)

    def attempt(self, script):
        succeeded = self.ask(script).sqlstate == SUCCESS
        if succeeded:
            self.history.append(terminated(script))
        return succeeded

    def connect(self, database, encoding):
        self.keep(f"\\connect {database}\n\\encoding {encoding}\nSET client_min_messages = warning")


def terminated(script):
    return script if script.endswith("\\.") else script + ";"
