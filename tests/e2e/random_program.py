"""usage: random_program.py DIRECTORY SEED

Does file operations that follow from the seed, in threads and processes that hand files on.
"""

import os
import random
import sys
import threading
from typing import Any


def use_a_file(draw: random.Random, path: str) -> None:
    fd = os.open(path, os.O_RDWR | os.O_CREAT | draw.choice([0, 0, os.O_APPEND, os.O_TRUNC]))
    other = os.dup(fd)
    for _ in range(draw.randint(1, 8)):
        size, offset = draw.choice([1, 700, 4096, 70_000]), draw.randrange(100_000)
        either = draw.choice([fd, other])
        calls: list[tuple[Any, ...]] = [
            (os.write, bytes(size)),
            (os.pwrite, bytes(size), offset),
            (os.read, size),
            (os.pread, size, offset),
            (os.lseek, offset, os.SEEK_SET),
            (os.ftruncate, offset),
            (os.fsync,),
        ]
        action, *arguments = draw.choice(calls)
        action(either, *arguments)
    os.close(fd)
    os.close(other)


def work(draw: random.Random, home: str, depth: int) -> None:
    os.mkdir(home)
    names = [f"{home}/file {number}" for number in range(4)]
    for step in range(draw.randint(8, 16)):
        name, other = draw.sample(names, 2)
        use_a_file(draw, name)
        choice = draw.randrange(8)
        if choice == 0:
            os.rename(name, f"{name}.moved")
            os.rename(f"{name}.moved", name)
        elif choice == 1 and not os.path.exists(other):
            os.link(name, other)
        elif choice == 2:
            os.unlink(name)
        elif choice == 3 and depth < 2:
            hand_on(random.Random(draw.random()), name, f"{home}/{step}", depth + 1)
    os.listdir(home)


def hand_on(draw: random.Random, name: str, home: str, depth: int) -> None:
    def child() -> None:
        use_a_file(draw, name)
        work(draw, home, depth)

    if draw.random() < 0.5:
        thread = threading.Thread(target=child)
        thread.start()
        thread.join()
    elif os.fork() == 0:
        child()
        os._exit(0)
    else:
        os.wait()


os.chdir(sys.argv[1])
threads = [
    threading.Thread(target=work, args=(random.Random(f"{sys.argv[2]} {n}"), f"top {n}", 2))
    for n in range(2)
]
work(random.Random(sys.argv[2]), "first", 0)
for each in threads:
    each.start()
for each in threads:
    each.join()
