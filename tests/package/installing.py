"""Builds the package and installs it away from the checkout, with no network.

The new environment borrows this one's copies of the dependencies, but only those that the package declares.
"""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).resolve().parents[2]
TRAINING_LIBRARIES = {"torch": "torch", "pandas": "pandas", "scikit-learn": "sklearn", "lightgbm": "lightgbm"}


def build_wheel(folder, source=CHECKOUT):
    _pip("wheel", "--no-build-isolation", "--wheel-dir", folder, source)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install(wheel, folder, extra=""):
    """Give the new `wattlens` command, and the names of the distributions that came with it."""
    venv.create(folder, symlinks=True)
    _pip("--python", folder / "bin" / "python", "install", "--no-compile", wheel)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    needed = {}
    _follow(PathDistribution(next(site.glob("wattlens-*.dist-info"))), extra, needed)
    for dependency in needed.values():
        for top in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(dependency.locate_file(top))
    return folder / "bin" / "wattlens", {name for name, _ in needed}


def _follow(package, extra, needed):
    for requirement in map(Requirement, package.requires or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        name = canonicalize_name(requirement.name)
        for its_extra in requirement.extras or [""]:
            if name == "wattlens":
                _follow(package, its_extra, needed)
            elif (name, its_extra) not in needed:
                needed[name, its_extra] = distribution(name)
                _follow(needed[name, its_extra], its_extra, needed)


def _pip(*arguments):
    command = [sys.executable, "-m", "pip", "--isolated", *arguments, "--no-deps", "--no-index"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
