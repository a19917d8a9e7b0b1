"""Runs the benchmarks that are named, or all. A missed aim is shown, and is not a failure."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
from pathlib import Path

from harness.jdk import chosen_jdks

from . import benchmarks, choice


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    versions = ", ".join(str(jdk.version) for jdk in chosen_jdks())
    return (f"{os.cpu_count()} x {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, JDK {versions}")


def main() -> None:
    known = sorted(module.name for module in pkgutil.iter_modules(benchmarks.__path__))
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of {', '.join(known)}")
    names = choice.split(" ".join(parser.parse_args().names)) or known
    for name in names:
        if name not in known:
            parser.error(f"there is no benchmark {name}; choose from {', '.join(known)}")
    choice.check()

    print(describe_machine())
    for name in names:
        benchmark = importlib.import_module(f"{benchmarks.__name__}.{name}")
        print(f"\n{name}: {benchmark.__doc__}", flush=True)
        for row in benchmark.run():
            print(f"  {row}", flush=True)


if __name__ == "__main__":
    main()
