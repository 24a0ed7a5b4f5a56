"""Environments for the libraries that benchmarks compare, each with only what it needs."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
HOME = ROOT / ".venv-peers"

PACKAGES = {
    # Without the extras, since LightGBM imports scikit-learn wherever it finds it.
    "buyagain": ["--editable", ROOT, "pandas", "--constraint", ROOT / "constraints.txt"],
    "rectools": [
        "rectools==0.19.0",
        "numpy==1.26.*",
        "pyarrow==20.*",
        "lightgbm[scikit-learn]==4.7.0",
    ],
    "implicit": ["implicit==0.7.3", "pandas", "pyarrow"],
    "cornac": ["cornac==3.0.1", "pandas", "pyarrow"],
    "lifetimes": ["lifetimes==0.11.3", "pyarrow"],
    "boosters": ["xgboost-cpu==3.2.0", "catboost==1.2.10", "scikit-learn"],
}


def python_of(name: str) -> Path:
    """Return the interpreter of an environment, building it if need be."""
    uv = shutil.which("uv") or shutil.which(ROOT / ".tools" / "bin" / "uv")
    if uv is None:
        raise SystemExit("The other libraries are installed with uv. Install it: pip install uv")
    home = HOME / name
    if not home.exists():
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, home], check=True)
    install = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", home]  # as pip does
    subprocess.run([*install, *PACKAGES[name]], check=True)
    return home / "bin" / "python"


def run_module(environment: str, module: str, *arguments: object) -> None:
    """Run a module of the benchmarks in an environment, showing its output only if it fails."""
    command = [python_of(environment), "-m", f"benchmarks.{module}", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{module} failed:\n{done.stdout}{done.stderr}")
