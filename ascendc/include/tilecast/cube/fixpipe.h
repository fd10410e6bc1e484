// FixPipe: the way out of L0C.
#pragma once

#include "../copy.h"
#include "mmad.h"
#include "tables.h"

enum QuantMode_t {
  NoQuant,
  F322F16,
  F322BF16,
  DEQF16,
  VDEQF16,
  QF322B8_PRE,
  VQF322B8_PRE,
  REQ8,
  VREQ8
};

namespace AscendC {

using ::QuantMode_t;

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };
struct FixpipeConfig {
  CO2Layout format;
  bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
  FixpipeParamsV220() {}
  FixpipeParamsV220(uint16_t columns, uint16_t rows, uint16_t source_stride, uint32_t target_stride,
                    bool relu)
      : nSize(columns),
        mSize(rows),
        srcStride(source_stride),
        dstStride(target_stride),
        reluEn(relu) {}
  FixpipeParamsV220(uint16_t columns, uint16_t rows, uint16_t source_stride, uint32_t target_stride,
                    bool relu, QuantMode_t mode, uint64_t scale, uint16_t matrices,
                    uint16_t source_matrix_stride, uint16_t target_matrix_stride, uint8_t unit_flag)
      : nSize(columns),
        mSize(rows),
        srcStride(source_stride),
        dstStride(target_stride),
        reluEn(relu),
        quantPre(mode),
        deqScalar(scale),
        ndNum(matrices),
        srcNdStride(source_matrix_stride),
        dstNdStride(target_matrix_stride),
        unitFlag(unit_flag) {}

  uint16_t nSize = 0;
  uint16_t mSize = 0;
  uint16_t srcStride = 0;  // rows
  uint32_t dstStride = 0;  // elements between rows of ND, or blocks between strips of NZ
  bool reluEn = false;
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;
  uint16_t ndNum = 1;
  uint16_t srcNdStride = 0;  // 256 elements
  uint16_t dstNdStride = 0;
  uint8_t unitFlag = 0;
  bool isChannelSplit = false;
};

struct DataCopyCO12DstParams {
  DataCopyCO12DstParams() {}
  DataCopyCO12DstParams(uint16_t columns, uint16_t rows, uint32_t target_stride,
                        uint16_t source_stride, QuantMode_t mode, uint8_t relu,
                        bool splits_channels, bool converts_to_nd)
      : nSize(columns),
        mSize(rows),
        dstStride(target_stride),
        srcStride(source_stride),
        quantPre(mode),
        reluPre(relu),
        channelSplit(splits_channels),
        nz2ndEn(converts_to_nd) {}

  uint16_t nSize = 0;
  uint16_t mSize = 0;
  uint32_t dstStride = 0;
  uint16_t srcStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint8_t reluPre = 0;
  bool channelSplit = false;
  bool nz2ndEn = false;
  uint8_t unitFlag = 0;
  uint8_t sid = 0;
};

}  // namespace AscendC

namespace tilecast::cube {

struct FixpipeRegisters {
  std::uint64_t scale = 0;
  Start column_scales;
  std::uint16_t matrices = 0;
  std::uint16_t source_matrix_stride = 0;
  std::uint16_t target_matrix_stride = 0;
  bool has_matrices = false;
};

inline bool scales_each_column(QuantMode_t mode) {
  return mode == VDEQF16 || mode == VQF322B8_PRE || mode == VREQ8;
}
inline bool scales_all_alike(QuantMode_t mode) {
  return mode == DEQF16 || mode == QF322B8_PRE || mode == REQ8;
}

// The chip goes by the mode alone, whatever the tensors' types are.
inline void require_mode(QuantMode_t mode, abi::DType from, abi::DType to) {
  using abi::DType;
  const bool is_float = from == DType::FP32;
  const auto require = [](bool is_given, const char* wanted) {
    if (!is_given) fault("Fixpipe: for the types of these tensors, quantPre must be %s", wanted);
  };
  if (bits_of(to) == 32) {
    require(mode == NoQuant, "NoQuant");
  } else if (bits_of(to) == 8) {
    is_float ? require(mode == QF322B8_PRE || mode == VQF322B8_PRE, "QF322B8_PRE or VQF322B8_PRE")
             : require(mode == REQ8 || mode == VREQ8, "REQ8 or VREQ8");
  } else if (to == DType::FP16) {
    is_float ? require(mode == F322F16, "F322F16")
             : require(mode == DEQF16 || mode == VDEQF16, "DEQF16 or VDEQF16");
  } else if (to == DType::BF16 && is_float) {
    require(mode == F322BF16, "F322BF16");
  }
}

class Drain {
 public:
  Drain(const Start& target, const Start& source, const AscendC::FixpipeParamsV220& p,
        bool converts_to_nd)
      : target_(target), source_(source), p_(p), converts_to_nd_(converts_to_nd) {}

  // `l1_scales` go to FB first, as many at a time as it holds.
  void run(const Start* l1_scales = nullptr) const {
    if (p_.nSize == 0 || p_.mSize == 0 || matrices() == 0) return;
    check();
    if (kIsCube) take_sums();
    if (!l1_scales || !scales_each_column(p_.quantPre))
      return write(0, p_.nSize, core_local<FixpipeRegisters>().column_scales);
    require_memory("Fixpipe: the tensor of scales", *l1_scales, abi::Memory::L1);
    const Start table{memory_start(abi::Memory::FB), nullptr, abi::Memory::FB, abi::DType::UINT64};
    const std::int64_t most = runtime->capacity_bytes[static_cast<int>(abi::Memory::FB)] / 8;
    for (std::int64_t first = 0; first < p_.nSize; first += most) {
      const std::int64_t columns = p_.nSize - first < most ? p_.nSize - first : most;
      if (first > 0) wait_for_pipe();
      load(table.dense(columns), l1_scales->as(table.dtype).plus(first).dense(columns));
      wait_for_pipe();
      write(first, columns, table);
    }
  }

 private:
  static void wait_for_pipe() {
    if (kIsCube) runtime->barrier(abi::Pipe::FIX);
  }

  std::int64_t matrices() const { return converts_to_nd_ ? p_.ndNum : 1; }

  void check() const {
    require_memory("Fixpipe: the source", source_, abi::Memory::L0C);
    require_range("Fixpipe: nSize", p_.nSize, 0, 4095);
    if (converts_to_nd_) require_range("Fixpipe: mSize", p_.mSize, 0, 8192);
    require_range("Fixpipe: dstStride", p_.dstStride, 1, UINT32_MAX);
    require_unit_flag("Fixpipe", p_.unitFlag);
    require_mode(p_.quantPre, source_.dtype, target_.dtype);
    if (p_.isChannelSplit && (converts_to_nd_ || target_.dtype != abi::DType::FP32))
      fault("Fixpipe splits channels only where it writes float in the format NZ");
  }

  void take_sums() const {
    Sums& sums = core_local<Sums>();
    const std::int64_t strips = ceil_div(p_.nSize, kRows);
    const std::int64_t together = p_.srcStride == round_up(p_.mSize, kRows) ? strips : 1;
    for (std::int64_t matrix = 0; matrix < matrices(); ++matrix) {
      for (std::int64_t strip = 0; strip < strips; strip += together) {
        const std::int64_t rows = (matrix * p_.srcNdStride * kRows) + (strip * p_.srcStride);
        sums.read({source_.plus(rows * kRows), p_.mSize, together}, p_.unitFlag);
      }
    }
  }

  // In NZ, two strips of bytes merge into one, and a strip of floats may split into two.
  void write(std::int64_t first, std::int64_t columns, const Start& scales) const {
    if (converts_to_nd_) {
      const abi::View rows = target_.plus(first).view({{p_.mSize, p_.dstStride}, {columns, 1}});
      return move(batched(rows, matrices(), p_.dstNdStride), first, scales);
    }
    const std::int32_t width =
        p_.isChannelSplit || bits_of(target_.dtype) == 8 ? block_of(target_) : kRows;
    const std::int64_t strip_stride = std::int64_t{p_.dstStride} * block_of(target_);
    const auto strips = [&](std::int64_t from, std::int64_t count, std::int32_t own_width) {
      move(nz(target_.plus((first + from) / width * strip_stride), p_.mSize, count, own_width,
              strip_stride),
           first + from, scales.plus(from));
    };
    const std::int64_t unmerged = width > kRows && columns % width <= kRows ? columns % width : 0;
    if (columns > unmerged) strips(0, columns - unmerged, width);
    if (unmerged > 0) strips(columns - unmerged, unmerged, kRows);
  }

  void move(const abi::View& out, std::int64_t first, const Start& scales) const {
    const std::int64_t columns = out.axes[out.rank - 1].count;
    abi::Call copy = call("load");
    copy.x = batched(
        nz(source_.plus(first * p_.srcStride), p_.mSize, columns, kRows, p_.srcStride * kRows),
        matrices(), p_.srcNdStride * kRows * kRows);
    copy.out = out;
    copy.options.relu = p_.reluEn;
    if (target_.memory == abi::Memory::GM) copy.options.atomic = core_local<AtomicMode>().atomic;
    if (scales_all_alike(p_.quantPre)) {
      copy.extra = immediate(&p_.deqScalar, columns, abi::Memory::FB);
      copy.extra.axes[0].stride = 0;
    } else if (scales_each_column(p_.quantPre)) {
      if (!scales.address)
        fault("this quantPre needs a scale for each column; call SetFixPipeConfig first");
      copy.extra = scales.dense(columns);
    }
    run_on_cube(copy);
  }

  Start target_;
  Start source_;
  AscendC::FixpipeParamsV220 p_;
  bool converts_to_nd_;
};

// As Fixpipe, but with some parameters from registers.
inline void copy_from_l0c(const Start& target, const Start& source,
                          const AscendC::DataCopyCO12DstParams& p) {
  const FixpipeRegisters& registers = core_local<FixpipeRegisters>();
  if (p.nz2ndEn && !registers.has_matrices)
    fault("DataCopy with nz2ndEn needs SetFixpipeNz2ndFlag first");
  require_range("DataCopy: reluPre", p.reluPre, 0, 1);
  AscendC::FixpipeParamsV220 whole(p.nSize, p.mSize, p.srcStride, p.dstStride, p.reluPre != 0,
                                   p.quantPre, registers.scale, registers.matrices,
                                   registers.source_matrix_stride, registers.target_matrix_stride,
                                   p.unitFlag);
  whole.isChannelSplit = p.channelSplit;
  Drain(target, source, whole, p.nz2ndEn).run();
}

}  // namespace tilecast::cube

namespace AscendC {

template <typename T, typename U, const FixpipeConfig& Config = CFG_ROW_MAJOR>
void Fixpipe(const GlobalTensor<T>& target, const LocalTensor<U>& source,
             const FixpipeParamsV220& params) {
  tilecast::cube::Drain(target.start(), source.start(), params, Config.format != CO2Layout::NZ)
      .run();
}
template <typename T, typename U, const FixpipeConfig& Config = CFG_ROW_MAJOR,
          typename S = uint64_t>
void Fixpipe(const GlobalTensor<T>& target, const LocalTensor<U>& source,
             const LocalTensor<S>& scales, const FixpipeParamsV220& params) {
  const tilecast::Start in_l1 = scales.start();
  tilecast::cube::Drain(target.start(), source.start(), params, Config.format != CO2Layout::NZ)
      .run(&in_l1);
}
template <typename T, typename U, const FixpipeConfig& Config = CFG_ROW_MAJOR>
void Fixpipe(const LocalTensor<T>& target, const LocalTensor<U>& source,
             const FixpipeParamsV220& params) {
  tilecast::cube::Drain(target.start(), source.start(), params, Config.format != CO2Layout::NZ)
      .run();
}
template <typename T, typename U, const FixpipeConfig& Config = CFG_ROW_MAJOR,
          typename S = uint64_t>
void Fixpipe(const LocalTensor<T>& target, const LocalTensor<U>& source,
             const LocalTensor<S>& scales, const FixpipeParamsV220& params) {
  const tilecast::Start in_l1 = scales.start();
  tilecast::cube::Drain(target.start(), source.start(), params, Config.format != CO2Layout::NZ)
      .run(&in_l1);
}

template <typename T, typename U>
void DataCopy(const GlobalTensor<T>& target, const LocalTensor<U>& source,
              const DataCopyCO12DstParams& params) {
  tilecast::cube::copy_from_l0c(target.start(), source.start(), params);
}
template <typename T, typename U>
void DataCopy(const LocalTensor<T>& target, const LocalTensor<U>& source,
              const DataCopyCO12DstParams& params) {
  tilecast::cube::copy_from_l0c(target.start(), source.start(), params);
}

inline void SetFixpipePreQuantFlag(uint64_t scale) {
  tilecast::core_local<tilecast::cube::FixpipeRegisters>().scale = scale;
}
inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t source_stride, uint16_t target_stride) {
  auto& registers = tilecast::core_local<tilecast::cube::FixpipeRegisters>();
  registers.matrices = matrices;
  registers.source_matrix_stride = source_stride;
  registers.target_matrix_stride = target_stride;
  registers.has_matrices = true;
}

// With a tensor in L0C, this only clears the unit flags.
template <typename T, bool SetsRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& scales, bool clears_unit_flags = false) {
  if (SetsRelu) tilecast::unsupported("SetFixPipeConfig with setRelu");
  const tilecast::Start start = scales.start().as(tilecast::abi::DType::UINT64);
  if (clears_unit_flags) tilecast::core_local<tilecast::cube::Sums>().clear_unit_flags();
  if (clears_unit_flags && start.memory != tilecast::abi::Memory::FB) return;
  tilecast::cube::require_memory("SetFixPipeConfig: the tensor", start, tilecast::abi::Memory::FB);
  tilecast::core_local<tilecast::cube::FixpipeRegisters>().column_scales = start;
}
template <typename T>
void SetFixPipeConfig(const LocalTensor<T>& /*reserved*/, const LocalTensor<T>& scales,
                      bool clears_unit_flags = false) {
  SetFixPipeConfig(scales, clears_unit_flags);
}

}  // namespace AscendC
