"""Writes the source that is compiled: the user's, between what a launch from Python needs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from tilecast.ascendc._outline import Outline

DESCRIBE_ENTRY = "tilecast_describe"
LAUNCH_ENTRY = "tilecast_launch"

_LAUNCHER = """\
struct tilecast_Launcher{number} {{
  template <typename... tilecast_Types>
  static void launch(long tilecast_blocks, const tilecast_Types&... tilecast_values) {{
    tilecast_kernel<<<tilecast_blocks, nullptr, nullptr>>>(tilecast_values...);
  }}
  static constexpr auto tilecast_kernel = &{kernel};
}};
"""
# The launchers come first: their template arguments may be macros, which the probes undefine.
_ENTRIES = """\
{launchers}
namespace tilecast {{
{field_probes}
template <typename tilecast_T>
void describe_fields(std::FILE* tilecast_json, tilecast_T* tilecast_none) {{
{field_calls}
}}
}}
static const tilecast::KernelEntry* const tilecast_kernels[] = {{{entries} nullptr}};
#pragma GCC visibility push(default)
extern "C" int tilecast_describe(int, char** tilecast_words) {{
  return tilecast::describe_source<{tilings}>(tilecast_words[0], tilecast_kernels);
}}
extern "C" int tilecast_launch(int, char** tilecast_words) {{
  return tilecast::launch_request(tilecast_words[0], tilecast_kernels);
}}
#pragma GCC visibility pop
"""


def opening(source: Path, definitions: str, structs: str = "") -> str:
    """Up to the end of the user's source."""
    if structs:
        structs = f'#include "kernel_tiling/kernel_tiling.h"\n{structs}'
    return f'#include "tilecast/from_python.h"\n{definitions}\n{structs}\n#include "{source}"\n'


def closing(outline: Outline, kernels: Sequence[str], heads: Sequence[str], structs: str) -> str:
    """`kernels` are expressions, and `heads` their declarations."""
    tilings = list(dict.fromkeys(outline.tiling_structs))
    if re.search(r"\bTCubeTiling\b", outline.code) and "TCubeTiling" in outline.all_types:
        tilings.append("TCubeTiling")
    read = re.findall(r"\bread_tiling\s*<([^;(]*)", outline.code)
    names = outline.field_names([*kernels, *heads, *tilings, *read, structs])
    numbers = range(len(kernels))
    return _ENTRIES.format(
        field_probes="\n".join(f"#undef {n}\nTILECAST_FIELD_NAMED({n})" for n in names),
        field_calls="\n".join(
            f"  try_{name}(tilecast_json, tilecast_none, Preference<3>());" for name in names
        ),
        launchers="".join(_LAUNCHER.format(number=n, kernel=kernels[n]) for n in numbers),
        entries="".join(
            f"&tilecast::EntryOf<tilecast_Launcher{n}, "
            f"std::decay_t<decltype(tilecast_Launcher{n}::tilecast_kernel)>>::kEntry, "
            for n in numbers
        ),
        tilings=", ".join(tilings),
    )
