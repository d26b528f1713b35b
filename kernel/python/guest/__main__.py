"""The native runtime's process. Messages have a socket of their own, which no print or subprocess can write to."""

import os
import sys

CHANNEL = 3
OLDEST_VERSION = (3, 10)


def take_text(line: bytearray) -> str:
    text = line.decode()
    line.clear()
    return text


def serve() -> None:
    import select

    from fabric_guest.session import Session

    os.set_inheritable(CHANNEL, False)
    os.set_blocking(CHANNEL, True)
    with open(CHANNEL, "wb", closefd=False) as writer:

        def send(text: str) -> None:
            writer.writelines([text.encode(errors="backslashreplace"), b"\n"])
            writer.flush()

        session = Session(send, sandboxed=False)
        sys.path[0] = os.getcwd()
        line = bytearray()
        while True:
            if CHANNEL not in select.select([CHANNEL, *session.descriptors()], [], [])[0]:
                session.wake()
                continue
            chunk = os.read(CHANNEL, 1 << 18)
            if not chunk:
                os._exit(0)
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line += end
                session.receive(take_text(line))
            line += rest


if sys.version_info < OLDEST_VERSION:
    sys.exit("Python {}.{} or later is needed, and this is {}.{}.".format(*OLDEST_VERSION, *sys.version_info[:2]))
# The first entry is this package's folder, whose modules must not hide those of the standard library.
sys.path[0] = os.path.dirname(sys.path[0])
serve()
