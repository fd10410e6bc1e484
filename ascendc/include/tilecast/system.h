// Which core this is.
#pragma once

#include "registers.h"
#include "scalar.h"
#include "workspace.h"

namespace AscendC {

inline constexpr int32_t MIX = 0;
inline constexpr int32_t AIC = 1;
inline constexpr int32_t AIV = 2;

inline int64_t GetBlockNum() { return tilecast::core().blocks; }
inline int64_t GetSubBlockIdx() { return tilecast::core().sub_block; }
inline int64_t GetSubBlockNum() { return tilecast::core().sub_blocks; }
inline int64_t GetTaskRation() { return tilecast::core().sub_blocks; }
inline int64_t GetTaskRatio() { return tilecast::core().sub_blocks; }
inline int64_t GetBlockIdx() {
  return (tilecast::core().block * GetSubBlockNum()) + GetSubBlockIdx();
}

inline void GetArchVersion(uint32_t& version) { version = 0x220; }

// Time is known only after the whole kernel has been recorded.
inline int64_t GetSystemCycle() {
  tilecast::note_once([] { return "GetSystemCycle always gives 0; read times from the report"; });
  return 0;
}

enum class EngineType : int32_t { AIC = 1, AIV = 2 };

template <EngineType Engine, auto Function, typename... Arguments>
void Async(Arguments... arguments) {
  if constexpr ((Engine == EngineType::AIC) == tilecast::kIsCube) Function(arguments...);
}

}  // namespace AscendC

inline constexpr int32_t g_coreType = tilecast::kIsCube ? AscendC::AIC : AscendC::AIV;
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != AscendC::AIV)

namespace tilecast {
// A built-in variable. It is no macro, since kernels give its name to variables of their own.
template <std::int64_t abi::Core::* Field>
struct BuiltIn {
  operator std::int64_t() const { return core().*Field; }
};
}  // namespace tilecast

inline constexpr tilecast::BuiltIn<&tilecast::abi::Core::block> block_idx;
inline constexpr tilecast::BuiltIn<&tilecast::abi::Core::blocks> block_num;
inline int64_t get_block_idx() { return tilecast::core().block; }
inline int64_t get_block_num() { return tilecast::core().blocks; }
inline int64_t get_subblockid() { return tilecast::core().sub_block; }
inline int64_t get_subblockdim() { return tilecast::core().sub_blocks; }
