"""Tells the blocks that Java code asked Unsafe for from what the JVM allocates for itself."""

import re

from .folded import Profile

# Tail calls take frames away: the C++ function on JDK 25, and os::malloc on JDK 11.
UNSAFE_CALL = re.compile(r"(Unsafe_(Re)?allocateMemory|/Unsafe\.(re)?allocateMemory)[^;]*"
                         r"(;os::(malloc|realloc))*;(malloc|realloc)$", re.IGNORECASE)


def unsafe_blocks(profile: Profile) -> Profile:
    return profile.where(lambda stack: UNSAFE_CALL.search(";".join(stack)))
