// What one storage holds, and which parts of it have been written.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/tensor_type.h"
#include "isa/values/array.h"

namespace tilecast {

struct View {
  TensorType type;
  std::int64_t offset = 0;  // in elements
};

// Memory that nothing wrote has every bit set, which is NaN in each floating-point type.
// Views must lie within the size.
class Contents {
 public:
  explicit Contents(std::int64_t size_bytes) : size_bytes_(size_bytes) {}

  [[nodiscard]] std::int64_t size_bytes() const { return size_bytes_; }
  void grow(std::int64_t size_bytes);
  void fill_with_zeros();

  [[nodiscard]] Array read(const View& view) const;
  void write(const View& view, const Array& values);

  [[nodiscard]] bool is_blank() const { return bytes_.empty(); }
  [[nodiscard]] bool is_written(const View& view) const;
  // A BOOL for each element of the view.
  [[nodiscard]] Array unwritten(const View& view) const;

 private:
  void allocate();
  [[nodiscard]] bool are_written(std::int64_t first_bit, std::int64_t bits) const;
  void mark_written(std::int64_t first_bit, std::int64_t bits);

  std::int64_t size_bytes_;
  std::vector<std::byte> bytes_;        // empty until the first write
  std::vector<std::uint64_t> written_;  // one bit for each half byte, which is an INT4
  std::int64_t halves_written_ = 0;
};

}  // namespace tilecast
