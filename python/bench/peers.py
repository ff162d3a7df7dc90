"""The other queues, installed from their own packages into an environment of their own."""

import subprocess
import sys
from pathlib import Path

from harness import ROOT

REQUIREMENTS = Path(__file__).with_name("peers.txt")
ENVIRONMENT = ROOT / "build" / "peers"
# The others make their own tables when their worker starts.
PRINT_SCHEMA = {
    "absurd": "import absurdctl; print(absurdctl.BUNDLED_SCHEMA_SQL)",
    "pgmq": "from pgmq.install import get_embedded_install_sql as f; print(f())",
}


def python() -> Path:
    """Return the environment's interpreter, installing the peers first if peers.txt has changed."""
    interpreter, stamp = ENVIRONMENT / "bin" / "python", ENVIRONMENT / REQUIREMENTS.name
    wanted = REQUIREMENTS.read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing the peers into {ENVIRONMENT}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([interpreter, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS], check=True)
        stamp.write_text(wanted)
    return interpreter


def schema(peer: str) -> str:
    return subprocess.check_output([python(), "-c", PRINT_SCHEMA[peer]], text=True)


def versions() -> list[str]:
    return [line.replace("==", " ") for line in REQUIREMENTS.read_text().split() if "==" in line]
