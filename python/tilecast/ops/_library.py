"""The figures of library.json. They describe Huawei's software, not the chip."""

import json
from pathlib import Path

_FIGURES = json.loads(Path(__file__).with_name("library.json").read_text(encoding="utf-8"))
CYCLES: dict[str, int] = _FIGURES["scalar_cycles"]
RULES: dict[str, int] = _FIGURES["rules"]
