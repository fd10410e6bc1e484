// What host code may ask about the chip. The answers are those of the simulated chip.
#pragma once

#include "../../tilecast/base.h"

enum class NpuArch : uint32_t {
  DAV_1001 = 1001,
  DAV_2002 = 2002,
  DAV_2201 = 2201,
  DAV_3002 = 3002,
  DAV_3510 = 3510,
  DAV_RESV = 0xFFFF
};

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_93,
  RESERVED_VERSION = 99999
};
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };

class PlatformAscendC {
 public:
  PlatformAscendC() = default;
  explicit PlatformAscendC(const void* /*platform_info*/) {}

  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumAic() const { return tilecast::runtime->cube_cores; }
  uint32_t GetCoreNumAiv() const { return tilecast::runtime->vector_cores; }
  uint32_t GetCoreNumVector() const { return 0; }  // a third kind, which A2 and A3 lack
  SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
  NpuArch GetCurNpuArch() const { return NpuArch::DAV_2201; }
  uint32_t GetLibApiWorkSpaceSize() const { return uint32_t{16} << 20U; }

  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    if (cube_cores == 0 || vector_cores < cube_cores) return slices;
    return tilecast::ceil_div(slices, vector_cores / cube_cores);
  }
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    return CalcTschNumBlocks(slices, cube_cores, vector_cores);
  }

  void GetCoreMemSize(const CoreMemType& type, uint64_t& size_bytes) const {
    using M = tilecast::abi::Memory;
    if (type == CoreMemType::HBM || type >= CoreMemType::RESERVED)
      tilecast::unsupported("GetCoreMemSize of HBM");
    constexpr M kMemories[] = {M::L0A, M::L0B, M::L0C, M::L1, M::GM, M::UB, M::GM, M::FB, M::BT};
    const M memory = kMemories[static_cast<int>(type)];
    size_bytes = tilecast::runtime->capacity_bytes[static_cast<int>(memory)];
    if (memory == M::UB) size_bytes -= reserved_bytes_;
  }
  void ReserveLocalMemory(ReservedSize size) { reserved_bytes_ = 8192U << static_cast<int>(size); }

 private:
  uint32_t reserved_bytes_ = 0;
};

class PlatformAscendCManager {
 public:
  static PlatformAscendC* GetInstance(const char* /*soc_version*/ = nullptr) {
    static PlatformAscendC only;
    return &only;
  }
};

}  // namespace platform_ascendc
