// Functions that make, repeat, pad or reorder elements.
#pragma once

#include "../fill_gm.h"
#include "../vector.h"
#include "steps.h"

namespace AscendC {

struct PadParams {
  uint16_t leftPad = 0;
  uint16_t rightPad = 0;
  int32_t padValue = 0;
};
struct UnPadParams {
  uint16_t leftPad = 0;
  uint16_t rightPad = 0;
};
struct TransDataConfig {
  DataFormat srcFormat;
  DataFormat dstFormat;
};
template <typename T, typename U>
struct TransDataParams {
  T srcLayout;
  U dstLayout;
};

}  // namespace AscendC

namespace tilecast::steps {

// Any reordering is timed as two passes, one out of the source and one into the result, like the
// two TransDataTo5HD of the manual's diagrams. The result starts out as `padding`.
class Reordering {
 public:
  Reordering(const Start& dst, int64_t dst_count, const Start& src, int64_t src_count,
             double padding = 0)
      : out_(row(dst, dst_count)), source_(copy_of(row(src, src_count))) {
    copy_of(temporary(dst.dtype, 1, dst_count)).run_into(out_, abi::Part::TimeOnly);
    filled_like(out_, padding).run_into(out_, abi::Part::ValuesOnly);
  }

  // Both start at the given element. Each axis is a count, then the strides in result and source.
  struct Axis {
    int64_t count, to, from;
  };
  void move(int64_t to, int64_t from, std::initializer_list<Axis> axes) const {
    abi::View out = out_.some_columns(to, 0).view;
    abi::View x = source_.some_columns(from, 0).view;
    out.rank = x.rank = 0;
    for (const Axis& axis : axes) {
      out.axes[out.rank++] = {axis.count, axis.to};
      x.axes[x.rank++] = {axis.count, axis.from};
    }
    move_values(out, x);
  }

 private:
  Matrix out_;
  Matrix source_;
};

inline void broadcast(const Start& dst, const Start& src, int rank, int axis,
                      const std::uint32_t* to, const std::uint32_t* from) {
  if (rank < 1 || rank > 2 || axis < 0 || axis >= rank)
    unsupported("Broadcast of more than two dimensions");
  for (int i = 0; i < rank; ++i) {
    if (from[i] != to[i] && from[i] != 1)
      fault("Broadcast: axis %d of the source is %u, but must be 1 or %u", i, from[i], to[i]);
  }
  const auto shaped = [&](const Start& start, const std::uint32_t* shape) {
    return rank == 1 ? row(start, shape[0]) : matrix(start, shape[0], shape[1]);
  };
  const Matrix out = shaped(dst, to);
  Matrix x = shaped(src, from);
  if (bits_of(src.dtype) == 8) x = converted(x, DType::FP16);
  if (x.columns() == 1 && x.rows() == out.rows() && out.columns() == block_elements(x.dtype()))
    return store(out, blocks_of(x));
  store(out, spread(x, out.rows(), out.columns()));
}

inline void pad(const Start& dst, const Start& src, const AscendC::PadParams& params,
                const PadTiling& shape) {
  const int64_t rows = shape.srcHeight;
  const int64_t width = round_up(shape.srcWidth, block_elements(src.dtype));
  const bool was_aligned = width == shape.srcWidth;
  const int64_t left = was_aligned ? 0 : params.leftPad;
  const int64_t kept = was_aligned ? shape.srcOriWidth : shape.srcWidth;
  if (left + kept + params.rightPad > width)
    fault("Pad: a padded row has %ld elements, over the limit of %ld",
          left + kept + params.rightPad, width);
  Reordering(dst, rows * width, src, rows * shape.srcWidth, params.padValue)
      .move(left, 0, {{rows, width, shape.srcWidth}, {kept, 1, 1}});
}

inline void unpad(const Start& dst, const Start& src, int64_t dropped, const UnPadTiling& shape) {
  if (dropped >= shape.srcWidth)
    fault("UnPad: rightPad is %ld, but a row has only %u elements", dropped, shape.srcWidth);
  const int64_t rows = shape.srcHeight;
  const int64_t kept = shape.srcWidth - dropped;
  Reordering(dst, rows * kept, src, rows * shape.srcWidth)
      .move(0, 0, {{rows, kept, shape.srcWidth}, {kept, 1, 1}});
}

inline void transpose(const Start& dst, const Start& src, AscendC::TransposeType type,
                      const std::uint32_t* shape) {
  using Type = AscendC::TransposeType;
  if (type == Type::TRANSPOSE_ND2ND_ONLY) {
    Step turn = step("vtranspose", matrix(src, shape[0], shape[1]));
    turn.call.options.transposed = true;
    return turn.run_into(matrix(dst, shape[1], shape[0]));
  }
  const int64_t batches = shape[0], heads = shape[1], places = shape[2], width = shape[3];
  if (places % 16 != 0 || width % 16 != 0 ||
      (type == Type::TRANSPOSE_NZ2NZ_0213 && heads % 16 != 0))
    unsupported("Transpose of NZ tensors whose axes are not multiples of 16");
  // With whole fractals, the source lies the same way whether its heads are joined or apart.
  struct Strides {
    int64_t head, fractal, place;
  };
  const Strides from = {width * places, 16 * places, 16};
  Strides to = from;
  switch (type) {
    case Type::TRANSPOSE_NZ2ND_0213:
    case Type::TRANSPOSE_NZ2ND_012_WITHOUT_N: to = {width, 16, heads * width}; break;
    case Type::TRANSPOSE_NZ2NZ_0213: to = {16, 16 * heads, heads * width}; break;
    case Type::TRANSPOSE_NZ2ND_012_WITH_N: to = {places * width, 16, width}; break;
    case Type::TRANSPOSE_NZ2NZ_012_WITH_N:
    case Type::TRANSPOSE_NZ2NZ_012_WITHOUT_N: break;
    default: unsupported("this TransposeType with a ConfusionTransposeTiling");
  }
  const int64_t batch = heads * places * width;
  Reordering(dst, batches * batch, src, batches * batch)
      .move(0, 0,
            {{batches, batch, batch},
             {heads, to.head, from.head},
             {width / 16, to.fractal, from.fractal},
             {places, to.place, from.place},
             {16, 1, 1}});
}

// Between NCDHW, whose planes are padded to whole blocks, and a format with 16 channels together.
struct Volumes {
  int64_t count, channels, depth, pixels;

  void convert(const Start& dst, const Start& src, AscendC::DataFormat blocked,
               bool is_to_blocked) const {
    const bool is_fractal = blocked == AscendC::DataFormat::FRACTAL_Z_3D;
    if (!is_fractal && blocked != AscendC::DataFormat::NDC1HWC0)
      unsupported("TransData between these formats");
    const int64_t plane = round_up(pixels, 16);
    const int64_t plain_size = count * channels * depth * plane;
    const int64_t pixel = is_fractal ? round_up(count, 16) * 16 : 16;
    const int64_t layer = ceil_div(channels, 16) * pixels * pixel;
    const int64_t blocked_size = depth * layer * (is_fractal ? 1 : count);
    const Reordering order(dst, is_to_blocked ? blocked_size : plain_size, src,
                           is_to_blocked ? plain_size : blocked_size);
    const auto axis = [&](int64_t length, int64_t in_blocked, int64_t in_plain) {
      return is_to_blocked ? Reordering::Axis{length, in_blocked, in_plain}
                           : Reordering::Axis{length, in_plain, in_blocked};
    };
    for (int64_t first = 0; first < channels; first += 16) {
      const Reordering::Axis start = axis(1, first / 16 * pixels * pixel, first * depth * plane);
      order.move(start.to, start.from,
                 {axis(count, is_fractal ? 16 : depth * layer, channels * depth * plane),
                  axis(channels - first < 16 ? channels - first : 16, 1, depth * plane),
                  axis(depth, layer, plane), axis(pixels, pixel, 1)});
    }
  }
};

template <typename Shape>
Volumes volumes_of(const Shape& shape) {
  using AscendC::Std::get;
  const auto size = [](auto value) { return static_cast<int64_t>(value); };
  return {size(get<0>(shape)), size(get<1>(shape)), size(get<2>(shape)),
          size(get<3>(shape) * get<4>(shape))};
}

}  // namespace tilecast::steps

namespace AscendC {

#define TILECAST_BROADCAST(name)                                                                   \
  template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false, typename... Buffer> \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[],       \
            const uint32_t srcShape[], const LocalTensor<Buffer>&...) {                            \
    tilecast::steps::broadcast(dst.start(), src.start(), dim, axis, dstShape, srcShape);           \
  }
TILECAST_BROADCAST(Broadcast)
TILECAST_BROADCAST(BroadCast)
#undef TILECAST_BROADCAST

template <typename T>
void Arange(const LocalTensor<T>& dst, T firstValue, T diffValue, int32_t count) {
  using namespace tilecast::steps;
  using Counter = std::conditional_t<std::is_integral_v<T>, T, float>;
  store(row(dst.start(), count), counting<Counter>(count) * diffValue + firstValue);
}
template <typename T>
void ArithProgression(const LocalTensor<T>& dst, T firstValue, T diffValue, int32_t count) {
  Arange(dst, firstValue, diffValue, count);
}

template <typename T>
void Fill(const GlobalTensor<T>& dst, uint64_t size, typename GlobalTensor<T>::PrimType value) {
  InitOutput(dst, size, value);
}
template <typename T>
void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t size,
                      typename GlobalTensor<T>::PrimType value) {
  Fill(dst, size, value);
}

template <typename T>
void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& params,
         const PadTiling& tiling) {
  tilecast::steps::pad(dst.start(), src.start(), params, tiling);
}
template <typename T>
void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& params,
         const LocalTensor<uint8_t>&, const PadTiling& tiling) {
  Pad<T>(dst, src, params, tiling);
}

template <typename T>
void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& params,
           const UnPadTiling& tiling) {
  tilecast::steps::unpad(dst.start(), src.start(), params.rightPad, tiling);
}
template <typename T>
void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& params,
           const LocalTensor<uint8_t>&, const UnPadTiling& tiling) {
  UnPad<T>(dst, src, params, tiling);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, TransposeType type,
               const ConfusionTransposeTiling& tiling) {
  if (tiling.shape[0] == 0)
    tilecast::unsupported("a Transpose whose tiling GetTransposeTilingInfo did not fill");
  tilecast::steps::transpose(dst.start(), src.start(), type, tiling.shape);
}
template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               TransposeType type, const ConfusionTransposeTiling& tiling) {
  Transpose<T>(dst, src, type, tiling);
}

template <const TransDataConfig& config, typename T, typename U, typename S>
void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const TransDataParams<U, S>& params) {
  using namespace tilecast::steps;
  static_assert(config.srcFormat == DataFormat::NCDHW || config.dstFormat == DataFormat::NCDHW,
                "TransData goes from or to NCDHW");
  if constexpr (config.srcFormat == DataFormat::NCDHW) {
    volumes_of(params.srcLayout.GetShape())
        .convert(dst.start(), src.start(), config.dstFormat, true);
  } else {
    volumes_of(params.dstLayout.GetShape())
        .convert(dst.start(), src.start(), config.srcFormat, false);
  }
}
template <const TransDataConfig& config, typename T, typename U, typename S>
void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               const TransDataParams<U, S>& params) {
  TransData<config, T, U, S>(dst, src, params);
}

}  // namespace AscendC
