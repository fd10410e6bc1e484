// What a tensor may carry beside its address: a shape, or a layout.
#pragma once

#include "traits.h"

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif

namespace AscendC {

inline constexpr int32_t K_MAX_DIM = 8;
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t rank, const uint32_t sizes[], uint8_t original_rank,
            const uint32_t original_sizes[], DataFormat format)
      : shapeDim(rank), originalShapeDim(original_rank), dataFormat(format) {
    if (rank > K_MAX_DIM || original_rank > K_MAX_DIM)
      tilecast::fault("ShapeInfo: a shape has %d dimensions, over the limit of %d",
                      Std::max(rank, original_rank), K_MAX_DIM);
    for (int i = 0; i < rank; ++i) shape[i] = sizes[i];
    for (int i = 0; i < original_rank; ++i) originalShape[i] = original_sizes[i];
  }
  ShapeInfo(uint8_t rank, const uint32_t sizes[], DataFormat format = DataFormat::ND)
      : ShapeInfo(rank, sizes, rank, sizes, format) {}

  uint8_t shapeDim = 0;
  uint8_t originalShapeDim = 0;
  DataFormat dataFormat = DataFormat::ND;
  uint32_t shape[K_MAX_DIM] = {};
  uint32_t originalShape[K_MAX_DIM] = {};
};

inline int GetShapeSize(const ShapeInfo& info) {
  int size = info.shapeDim > 0 ? 1 : 0;
  for (int i = 0; i < info.shapeDim; ++i) size *= info.shape[i];
  return size;
}

template <typename... Sizes>
using Shape = Std::tuple<Sizes...>;
template <typename... Steps>
using Stride = Std::tuple<Steps...>;
template <typename... Indices>
using Coord = Std::tuple<Indices...>;

template <typename... Sizes>
constexpr Shape<Sizes...> MakeShape(const Sizes&... sizes) {
  return {sizes...};
}
template <typename... Steps>
constexpr Stride<Steps...> MakeStride(const Steps&... steps) {
  return {steps...};
}
template <typename... Indices>
constexpr Coord<Indices...> MakeCoord(const Indices&... indices) {
  return {indices...};
}

}  // namespace AscendC

namespace tilecast {

// Calls `body` with each index of a tuple, as a constant.
template <typename Body, std::size_t... Indices>
constexpr void for_indices(std::index_sequence<Indices...>, Body body) {
  (body(AscendC::Std::Int<Indices>{}), ...);
}
template <typename Tuple>
using IndicesOf = std::make_index_sequence<AscendC::Std::tuple_size_v<Tuple>>;

template <typename Shape>
constexpr std::int64_t elements_of(const Shape& shape) {
  if constexpr (AscendC::Std::is_tuple_v<Shape>) {
    std::int64_t product = 1;
    for_indices(IndicesOf<Shape>{},
                [&](auto i) { product *= elements_of(AscendC::Std::get<i.value>(shape)); });
    return product;
  } else {
    return shape;
  }
}

}  // namespace tilecast

namespace AscendC {

// One number for a nested axis counts through its parts, the first of them fastest.
template <typename CoordType, typename ShapeType, typename StrideType>
constexpr int64_t Crd2Idx(const CoordType& coord, const ShapeType& shape,
                          const StrideType& stride) {
  if constexpr (!Std::is_tuple_v<ShapeType>) {
    return coord * stride;
  } else {
    int64_t index = 0;
    int64_t passed = 1;
    tilecast::for_indices(tilecast::IndicesOf<ShapeType>{}, [&](auto i) {
      const auto& part = Std::get<i.value>(shape);
      if constexpr (Std::is_tuple_v<CoordType>) {
        index += Crd2Idx(Std::get<i.value>(coord), part, Std::get<i.value>(stride));
      } else {
        const bool is_last = i.value + 1 == Std::tuple_size_v<ShapeType>;
        const int64_t rest = coord / passed;
        index += Crd2Idx(is_last ? rest : rest % tilecast::elements_of(part), part,
                         Std::get<i.value>(stride));
        passed *= tilecast::elements_of(part);
      }
    });
    return index;
  }
}

template <typename ShapeType, typename StrideType>
class Layout {
 public:
  constexpr Layout(const ShapeType& shape = {}, const StrideType& stride = {})
      : shape_(shape), stride_(stride) {}

  constexpr const Layout& layout() const { return *this; }
  constexpr const ShapeType& GetShape() const { return shape_; }
  constexpr const StrideType& GetStride() const { return stride_; }
  template <typename CoordType>
  constexpr int64_t operator()(const CoordType& coord) const {
    return Crd2Idx(coord, shape_, stride_);
  }

 private:
  ShapeType shape_;
  StrideType stride_;
};

template <typename ShapeType, typename StrideType>
constexpr Layout<ShapeType, StrideType> MakeLayout(const ShapeType& shape,
                                                   const StrideType& stride) {
  return {shape, stride};
}
template <typename CoordType, typename ShapeType, typename StrideType>
constexpr int64_t Crd2Idx(const CoordType& coord, const Layout<ShapeType, StrideType>& layout) {
  return layout(coord);
}

template <typename T>
struct is_layout : std::false_type {};
template <typename ShapeType, typename StrideType>
struct is_layout<Layout<ShapeType, StrideType>> : std::true_type {};

}  // namespace AscendC
