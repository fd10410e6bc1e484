"""C++ as template libraries for Ascend write it."""

from ascendc_support import needs_compiler
from tilecast import _cli

pytestmark = needs_compiler

SOURCE = """
#include "acl/acl.h"
#include "kernel_operator.h"
#include "opdev/fp16_t.h"
using namespace AscendC;

template <int Rank>
struct Point {
  static const int kRank = Rank;
  using Index = int;
  constexpr explicit Point(Index value) {
    for (Index& each : at) each = value;
    scale = 2;
  }
  constexpr Index last() const { return at[Rank - 1] * scale + shift; }

 private:
  Index at[Rank];
  unsigned scale;
  int shift = 1;
};
static_assert(Point<2>(3).last() == 7);

__global__ __vector__ void kernel() {
  icache_preload(1);
  Duplicate(LocalTensor<float>(TPosition::VECCALC, 0, 8), 0.0f, 8);
}

int main() {
  kernel<<<1, nullptr, nullptr>>>();
  const op::fp16_t large = 2048, one = 1;
  printf("%g\\n", float(large + one + one));
  void *first, *second;
  aclrtMallocHost(&first, 8);
  aclrtMallocHost(&second, 8);
  const bool refuses_the_stack = aclrtFreeHost(&first) != ACL_SUCCESS;
  return !refuses_the_stack || aclrtFreeHost(first) || aclrtFreeHost(second);
}
"""


def test_late_members_the_hosts_half_and_a_careless_free(tmp_path, capfd):
    source = tmp_path / "styles.asc"
    source.write_text(SOURCE)
    assert _cli.main(["run", str(source), "--chip", "910B3", "-O0"]) == 0
    assert capfd.readouterr().out.startswith("2048\n")
