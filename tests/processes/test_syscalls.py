"""The filter's numbers against the kernel's headers, which is the only check of another processor's."""

import re
from pathlib import Path

import pytest

from talkbridge.processes import attributes, syscalls

HEADERS = {"x86_64": "x86_64-linux-gnu/asm/unistd_64.h", "aarch64": "asm-generic/unistd.h"}
SAME_EVERYWHERE_FROM = 424


@pytest.mark.parametrize("machine", syscalls.ARCHITECTURES)
def test_the_numbers_are_the_kernels(machine):
    header = Path("/usr/include", HEADERS[machine])
    if not header.exists():
        pytest.skip(f"there is no {header}")
    known = {
        name: int(number)
        for name, number in re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", header.read_text())
    }
    known.setdefault("newfstatat", known.get("fstatat"))  # the generic header gives it as an alias
    ours = syscalls.numbers(machine)
    every_name = {*syscalls.numbers("x86_64"), *attributes.CALLS}
    newer = {
        name: number for name, number in ours.items() if name not in known and number >= SAME_EVERYWHERE_FROM
    }
    assert ours == {name: known[name] for name in every_name if name in known} | newer
