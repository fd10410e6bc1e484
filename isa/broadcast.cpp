#include "isa/broadcast.h"

#include <algorithm>

namespace tilecast {
namespace {

std::int64_t dim_from_end(const TensorType& type, int place) {
  return place < type.rank ? type.shape[type.rank - 1 - place] : 1;
}

TensorType stretched(const TensorType& type, const TensorType& result) {
  TensorType view = type;
  view.rank = result.rank;
  view.shape = result.shape;
  for (int place = 0; place < result.rank; ++place) {
    const bool keeps_axis =
        place < type.rank && dim_from_end(type, place) == dim_from_end(result, place);
    view.strides[result.rank - 1 - place] = keeps_axis ? type.strides[type.rank - 1 - place] : 0;
  }
  return view;
}

std::optional<Broadcast> as_numpy(const TensorType& x, const TensorType& y) {
  const int rank = std::max(x.rank, y.rank);
  std::array<std::int64_t, kMaxRank> shape{};
  for (int place = 0; place < rank; ++place) {
    const std::int64_t left = dim_from_end(x, place);
    const std::int64_t right = dim_from_end(y, place);
    if (left != right && left != 1 && right != 1) return std::nullopt;
    shape[rank - 1 - place] = left == 1 ? right : left;
  }
  TensorType result = x;
  result.set_shape({shape.data(), static_cast<std::size_t>(rank)});
  result.per_row = (x.per_row && x.rank == rank) || (y.per_row && y.rank == rank) ? 1 : 0;
  return Broadcast{.x = stretched(x, result), .y = stretched(y, result), .result = result};
}

std::optional<TensorType> along_rows(const TensorType& rows, const TensorType& matrix) {
  if (rows.rank + 1 != matrix.rank ||
      !std::ranges::equal(rows.dims(), matrix.dims().first(rows.rank))) {
    return std::nullopt;
  }
  TensorType view = rows;
  view.rank = matrix.rank;
  view.shape = matrix.shape;
  return view;
}

std::optional<Broadcast> by_row(const TensorType& x, const TensorType& y) {
  if (const auto view = along_rows(y, x)) return Broadcast{.x = x, .y = *view, .result = x};
  if (const auto view = along_rows(x, y)) return Broadcast{.x = *view, .y = y, .result = y};
  return std::nullopt;
}

std::optional<Broadcast> by_row_block(const TensorType& x, const TensorType& y) {
  const std::int64_t block = kBlockBytes * 8 / bits_of(y.dtype);
  if (x.rank < 2 || x.elements() == 0 || x.last_dim() % block != 0 || !y.is_contiguous()) {
    return std::nullopt;
  }
  const std::int64_t rows = x.elements() / x.last_dim();
  if (y.elements() != rows * block || (y.rank > 1 && y.last_dim() != block)) return std::nullopt;
  TensorType view = y;
  view.set_shape(std::array{rows, x.last_dim() / block, block});
  view.strides = {block, 0, 1};
  return Broadcast{.x = x, .y = view, .result = x};
}

}  // namespace

std::optional<Broadcast> broadcast(const TensorType& x, const TensorType& y) {
  if ((x.rank < y.rank ? x : y).per_row) {
    if (auto match = by_row(x, y)) return match;
  }
  if (auto match = as_numpy(x, y)) {
    const bool x_is_vector = x.rank < y.rank;
    const TensorType& vector = x_is_vector ? x : y;
    if (by_row(x, y) && vector.elements() > 1 && (x_is_vector ? y : x).last_dim() > 1) {
      (x_is_vector ? match->x : match->y).per_row = kRowsOrColumns;
    }
    return match;
  }
  if (auto match = by_row(x, y)) return match;
  const bool one_is_flat = x.rank == 1 || y.rank == 1;
  if (one_is_flat && x.elements() == y.elements()) return Broadcast{.x = x, .y = y, .result = x};
  return by_row_block(x, y);
}

}  // namespace tilecast
