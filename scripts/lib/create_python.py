"""create_python.py PREFIX PLATFORM: install Python 3.12 and a recent C++ runtime from conda-forge."""

import asyncio
import sys

from rattler import BuildString, GenericVirtualPackage, PackageName, Platform, Version, install, solve

PACKAGES = ["python=3.12", "pip", "libstdcxx", "libgomp"]
# Stated rather than detected, because the Python for an emulator is of another architecture than this machine.
SYSTEM = {"__glibc": "2.36", "__linux": "5.10", "__unix": "0"}


async def create(prefix, platform):
    system = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0")) for name, version in SYSTEM.items()
    ]
    records = await solve(["conda-forge"], PACKAGES, platforms=[platform, "noarch"], virtual_packages=system)
    await install(records, prefix, platform=Platform(platform), show_progress=False)


asyncio.run(create(*sys.argv[1:]))
