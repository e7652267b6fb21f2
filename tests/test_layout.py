"""The direction of imports, and what the project declares."""

import ast
import re
import sys
import tomllib
from pathlib import Path

from support import ROOT, shell

# Each package may import only those that it lists, and the modules at the top of spkrec/.
MATHS = {
    "frontend": set(),
    "ivector": {"frontend"},
    "neural": {"frontend"},
    "evaluation": set(),
    "backend": {"evaluation"},
    "speakers": {"backend", "evaluation"},
    "decisions": {"frontend", "speakers", "backend", "evaluation"},
    "diarization": {"frontend", "neural", "speakers", "decisions"},
}
ORDER = ["data", "store", "io", "reporting", "extraction", "system", "workflows", "cli"]
MAY_IMPORT = MATHS | {name: {*MATHS, *ORDER[:place]} for place, name in enumerate(ORDER)}


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    assert not any(isinstance(node, ast.ImportFrom) and node.level for node in nodes), f"{path}: a relative import"
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {f"{node.module}.{a.name}" for node in nodes if isinstance(node, ast.ImportFrom) for a in node.names}


def forbidden_imports(package_root):
    for path in sorted(package_root.rglob("*.py")):
        package, *inside = path.relative_to(package_root).parts
        if package in ("__init__.py", "__main__.py"):
            continue
        banned = {f"spkrec.{name}" for name in MAY_IMPORT.keys() - {package, *(MAY_IMPORT[package] if inside else ())}}
        banned |= {"click"} if package != "cli" else set()
        banned |= {"pathlib", "h5py", "soundfile", "av"} if package in MATHS else set()
        yield from ((path, name) for name in imports(path) if any(f"{name}.".startswith(f"{b}.") for b in banned))


def test_imports_run_one_way():
    assert not list(forbidden_imports(ROOT / "spkrec"))


def test_a_forbidden_import_is_found_at_any_depth():
    Path("backend/deep").mkdir(parents=True)
    Path("backend/deep/__init__.py").write_text("def f():\n    from spkrec import io\n")
    assert [name for _, name in forbidden_imports(Path())] == ["spkrec.io"]


def test_the_mathematics_names_no_flag():
    for path in (path for package in MATHS for path in (ROOT / "spkrec" / package).rglob("*.py")):
        assert not re.search(r"--[a-z]{2}", path.read_text()), path


def test_declared_libraries_are_those_imported():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    sources = [*ROOT.glob("spkrec/**/*.py"), *ROOT.glob("recipes/*/*.py")]
    used = {name.partition(".")[0] for path in sources for name in imports(path)}
    used -= {"spkrec", *sys.stdlib_module_names, *(path.stem for path in ROOT.glob("recipes/*/*.py"))}
    assert used == {re.fullmatch(r"(.+)>=[\d.]+", line)[1].replace("scikit-learn", "sklearn") for line in declared}


def test_help_loads_no_numerical_library():
    loaded = shell(sys.executable, "-X", "importtime", "-m", "spkrec", "--help").stderr
    assert "click" in loaded
    assert not re.search("numpy|numba|matplotlib|h5py|scipy|onnx", loaded)
