"""The direction of imports, and what the project declares."""

import ast
import re
import sys
import tomllib

import pytest
from support import ROOT, shell

MATHS = {"frontend", "ivector", "backend", "evaluation"}
MAY_IMPORT = {"cli": {"io", *MATHS}, "io": MATHS, "backend": {"evaluation"}}


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {f"{node.module}.{a.name}" for node in nodes if isinstance(node, ast.ImportFrom) for a in node.names}


@pytest.mark.parametrize("package", ["cli", "io", *sorted(MATHS), "."])
def test_imports_run_one_way(package):
    banned = {f"spkrec.{name}" for name in {"cli", "io", *MATHS} - {package, *MAY_IMPORT.get(package, ())}}
    banned |= {"click"} if package != "cli" else set()
    banned |= {"pathlib", "h5py", "soundfile"} if package in MATHS else set()
    for path in (ROOT / "spkrec" / package).glob("[a-z]*.py"):
        assert not [name for name in imports(path) if any(f"{name}.".startswith(f"{b}.") for b in banned)], path


def test_declared_libraries_are_those_imported():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    sources = [*ROOT.glob("spkrec/**/*.py"), *ROOT.glob("recipes/*/*.py")]
    used = {name.partition(".")[0] for path in sources for name in imports(path)}
    used -= {"spkrec", *sys.stdlib_module_names, *(path.stem for path in ROOT.glob("recipes/*/*.py"))}
    assert used == {re.fullmatch(r"(.+)>=[\d.]+", line)[1].replace("scikit-learn", "sklearn") for line in declared}


def test_help_loads_no_numerical_library():
    loaded = shell(sys.executable, "-X", "importtime", "-m", "spkrec", "--help").stderr
    assert "click" in loaded
    assert not re.search("numpy|numba|matplotlib|h5py|scipy", loaded)
