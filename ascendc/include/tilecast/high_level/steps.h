// Turns a formula into vector instructions: `store(z, exp(x) + 1)` is a vexp, and a vadds into z.
#pragma once

#include <cstdlib>

#include "../high_level_tilings.h"
#include "../sync.h"
#include "../tensor.h"

namespace tilecast::steps {

using abi::DType;
using std::int64_t;

inline constexpr int64_t kRepeatBits = 64 * kBlockBytes;

// Bytes of the host that last as long as their last holder.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(int64_t size_bytes)
      : holders_(static_cast<int64_t*>(std::calloc(1, sizeof(int64_t) + size_bytes))) {
    if (!holders_) fault("this needs a temporary of %ld bytes; check its count", size_bytes);
    *holders_ = 1;
  }
  Scratch(const Scratch& other) : holders_(other.holders_) {
    if (holders_) ++*holders_;
  }
  Scratch& operator=(Scratch other) {
    int64_t* const own = holders_;
    holders_ = other.holders_;
    other.holders_ = own;
    return *this;
  }
  [[gnu::noinline]] ~Scratch() {
    if (holders_ && --*holders_ == 0) std::free(holders_);
  }

  [[nodiscard]] std::uint8_t* bytes() const {
    return reinterpret_cast<std::uint8_t*>(holders_ + 1);
  }

 private:
  int64_t* holders_ = nullptr;
};

// A matrix in UB, or a temporary one.
struct Matrix {
  abi::View view;
  Scratch scratch;

  [[nodiscard]] int64_t rows() const { return view.axes[0].count; }
  [[nodiscard]] int64_t columns() const { return view.axes[1].count; }
  [[nodiscard]] int64_t pitch() const { return view.axes[0].stride; }
  [[nodiscard]] DType dtype() const { return view.dtype; }

  // The same bytes, from element `offset` on.
  [[nodiscard]] Matrix with_axes(abi::Axis down, abi::Axis across, int64_t offset = 0) const {
    Matrix other = *this;
    other.view.address += offset * bits_of(dtype()) / 8;
    other.view.axes[0] = down;
    other.view.axes[1] = across;
    return other;
  }
  [[nodiscard]] Matrix some_rows(int64_t first, int64_t count) const {
    return with_axes({count, pitch()}, view.axes[1], first * pitch());
  }
  [[nodiscard]] Matrix some_columns(int64_t first, int64_t count) const {
    return with_axes(view.axes[0], {count, 1}, first);
  }
  [[nodiscard]] Matrix reshaped(int64_t rows, int64_t columns) const {
    return with_axes({rows, columns}, {columns, 1});
  }
  // Its rows must be whole elements of the other type.
  [[nodiscard]] Matrix as(DType other) const {
    const auto scaled = [&](int64_t count) { return count * bits_of(dtype()) / bits_of(other); };
    Matrix same = with_axes({rows(), scaled(pitch())}, {scaled(columns()), 1});
    same.view.dtype = other;
    return same;
  }
};

inline Matrix matrix(const Start& start, int64_t rows, int64_t columns, int64_t pitch) {
  return {start.view({{rows, pitch}, {columns, 1}}), {}};
}
inline Matrix matrix(const Start& start, int64_t rows, int64_t columns) {
  return matrix(start, rows, columns, columns);
}
inline Matrix row(const Start& start, int64_t count) { return matrix(start, 1, count); }
inline Matrix column(const Start& start, int64_t count) { return matrix(start, count, 1); }

inline Matrix temporary(DType dtype, int64_t rows, int64_t columns) {
  const int64_t most = 2 * runtime->capacity_bytes[static_cast<int>(abi::Memory::UB)];  // as INT4
  if (rows < 0 || columns < 0 || rows > most || columns > most || rows * columns > most)
    fault("this works on %ld by %ld elements, which do not fit in UB", rows, columns);
  const int64_t size_bytes = round_up(rows * columns * bits_of(dtype), kRepeatBits) / 8;
  const Scratch scratch(runtime->computes_values ? size_bytes : 0);
  Matrix made = matrix({scratch.bytes(), nullptr, abi::Memory::UB, dtype}, rows, columns);
  made.view.is_immediate = true;
  made.scratch = scratch;
  return made;
}

// An instruction whose output is still open. It runs when it is stored, or becomes a Matrix.
struct Step {
  abi::Call call;
  DType dtype = DType::Unset;
  int64_t rows = 0;
  int64_t columns = 0;
  Scratch inputs[3];

  [[gnu::noinline]] void run_into(const Matrix& out, abi::Part part = abi::Part::Both) const {
    abi::Call whole = call;
    whole.out = out.view;
    whole.part = part;
    run_on_vector(whole);
    // The next step mostly needs this one's result.
    if (part != abi::Part::ValuesOnly) pipe_barrier(PIPE_V);
  }
  [[gnu::noinline]] operator Matrix() const {
    Matrix out = temporary(dtype, rows, columns);
    run_into(out);
    return out;
  }
};

[[gnu::noinline]] inline Step step(const char* name, const Matrix& x) {
  Step made{call(name), x.dtype(), x.rows(), x.columns(), {x.scratch, {}, {}}};
  made.call.x = x.view;
  return made;
}
[[gnu::noinline]] inline Step step(const char* name, const Matrix& x, double scalar) {
  Step made = step(name, x);
  made.call.scalar = scalar;
  made.call.options.has_scalar = true;
  return made;
}

// Each value of a column, as a block of 32 bytes.
inline Step blocks_of(const Matrix& values) {
  Step made = step("vbrcb", values);
  made.columns = made.call.options.count = block_elements(values.dtype());
  return made;
}

// Repeats a row or a column.
inline Matrix spread(const Matrix& x, int64_t rows, int64_t columns) {
  const bool is_narrower = x.columns() != columns;
  const Matrix source = is_narrower ? Matrix(blocks_of(x)) : x;
  return source.with_axes({rows, x.rows() == rows ? source.pitch() : 0},
                          is_narrower ? abi::Axis{columns, 0} : x.view.axes[1]);
}

// `y` may be one row or one column.
[[gnu::noinline]] inline Step step(const char* name, const Matrix& x, const Matrix& y) {
  const Matrix second = spread(y, x.rows(), x.columns());
  Step made = step(name, x);
  made.call.y = second.view;
  made.inputs[1] = second.scratch;
  return made;
}

inline Step filled_like(const Matrix& model, double value) {
  Step made = step("vector_dup", model, value);
  made.call.x = {};
  return made;
}
inline Step copy_of(const Matrix& x) { return step("vcopy", x); }
inline Step cast(const Matrix& x, DType dtype, abi::Rounding rounding = abi::Rounding::Unset) {
  Step made = step("vconv", x);
  made.dtype = made.call.options.dtype = dtype;
  made.call.options.rounding = rounding;
  return made;
}
inline Matrix converted(const Matrix& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  // The chip converts bytes only to half.
  const bool goes_by_half = bits_of(x.dtype()) <= 8 && dtype != DType::FP16;
  return cast(goes_by_half ? Matrix(cast(x, DType::FP16)) : x, dtype);
}
inline Matrix widened(const Matrix& x) { return converted(x, DType::FP32); }

// Both convert to the type of `out`.
inline void store(const Matrix& out, const Matrix& x) {
  const bool rounds = bits_of(out.dtype()) <= 8 || out.dtype() == DType::BF16;
  const abi::Rounding rounding = rounds ? abi::Rounding::Rint : abi::Rounding::Unset;
  (x.dtype() == out.dtype() ? copy_of(x) : cast(x, out.dtype(), rounding)).run_into(out);
}
inline void store(const Matrix& out, const Step& result) {
  result.dtype == out.dtype() ? result.run_into(out) : store(out, Matrix(result));
}

inline Step operator+(const Matrix& x, const Matrix& y) { return step("vadd", x, y); }
inline Step operator-(const Matrix& x, const Matrix& y) { return step("vsub", x, y); }
inline Step operator*(const Matrix& x, const Matrix& y) { return step("vmul", x, y); }
inline Step operator/(const Matrix& x, const Matrix& y) { return step("vdiv", x, y); }
inline Step operator+(const Matrix& x, double y) { return step("vadds", x, y); }
inline Step operator-(const Matrix& x, double y) { return x + -y; }
inline Step operator*(const Matrix& x, double y) { return step("vmuls", x, y); }
inline Step operator-(const Matrix& x) { return x * -1; }
// A division, since the chip's reciprocal is rough.
inline Step inverse(const Matrix& x) { return filled_like(x, 1) / x; }
inline Step abs(const Matrix& x) { return step("vabs", x); }
inline Step exp(const Matrix& x) { return step("vexp", x); }
inline Step ln(const Matrix& x) { return step("vln", x); }
inline Step sqrt(const Matrix& x) { return step("vsqrt", x); }
inline Step square(const Matrix& x) { return x * x; }
inline Step larger(const Matrix& x, const Matrix& y) { return step("vmax", x, y); }
inline Step at_least(const Matrix& x, double least) { return step("vmaxs", x, least); }
inline Step at_most(const Matrix& x, double most) { return step("vmins", x, most); }
inline Step clipped(const Matrix& x, double size) { return at_least(at_most(x, size), -size); }
inline Step whole(const Matrix& x, abi::Rounding rounding) {
  return cast(x, DType::FP32, rounding);
}

// The chip compares only whole repeats, for which every temporary has room.
inline Matrix compare(const Matrix& x, abi::Comparison comparison, double y) {
  const int64_t count = x.rows() * x.columns();
  const int64_t padded = round_up(count, kRepeatBits / bits_of(x.dtype()));
  const bool has_room = x.pitch() == x.columns() && (count == padded || x.view.is_immediate);
  Step made = step("vcmpvs", (has_room ? x : copy_of(x)).reshaped(1, padded), y);
  made.call.options.comparison = comparison;
  return Matrix(made).reshaped(x.rows(), x.columns());
}
inline Matrix is_zero(const Matrix& x) { return compare(x, abi::Comparison::EQ, 0); }
inline Matrix is_negative(const Matrix& x) { return compare(x, abi::Comparison::LT, 0); }
inline Step where(const Matrix& mask, const Matrix& chosen, const Matrix& other) {
  Step made = step("vsel", chosen, other);
  made.call.extra = mask.view;
  made.inputs[2] = mask.scratch;
  return made;
}

// Halves the rows with `combine` until they fit one repeat, and then reduces them.
inline Step reduce_rows(const char* reduce, const char* combine, Matrix x) {
  const int64_t block = block_elements(x.dtype());
  while (x.columns() > 8 * block && x.columns() % (2 * block) == 0) {
    const int64_t part = x.columns() / 2;
    x = step(combine, x.some_columns(0, part), x.some_columns(part, part));
  }
  Step made = step(reduce, x);
  made.call.options.count = x.columns();
  made.columns = 1;
  return made;
}
inline Step row_sums(const Matrix& x) { return reduce_rows("vcadd", "vadd", x); }
inline Step row_maxima(const Matrix& x) { return reduce_rows("vcmax", "vmax", x); }
inline Step row_means(const Matrix& x) { return row_sums(x) * (1.0 / x.columns()); }

// Combines the upper half of the rows with the lower, until one row is left.
inline Step reduce_columns(const char* combine, const Matrix& x) {
  if (x.rows() <= 1) return copy_of(x);
  const int64_t part = x.rows() / 2;
  Step halved = step(combine, x.some_rows(0, part), x.some_rows(part, part));
  if (x.rows() == 2) return halved;
  const Step even = part == 1 ? halved : reduce_columns(combine, halved);
  return x.rows() % 2 == 0 ? even : step(combine, even, x.some_rows(2 * part, 1));
}

// Moves elements that no single instruction could, in no time.
inline void move_values(const abi::View& out, const abi::View& x) {
  abi::Call move = call("vcopy", abi::Part::ValuesOnly);
  move.x = x;
  move.out = out;
  run_on_vector(move);
}

// Takes the elements `first`, `first + step` and so on from each row of x, as GatherMask does.
inline void take_every(int64_t step_elements, int64_t first, const Matrix& out, const Matrix& x) {
  Step gather = step("vreducev2", x);
  const Matrix pattern = temporary(DType::UINT16, 1, ceil_div(x.rows() * x.columns(), 16));
  gather.call.y = pattern.view;
  gather.call.options.count = out.rows() * out.columns();
  gather.run_into(out, abi::Part::TimeOnly);
  move_values(out.view,
              x.with_axes({out.rows(), x.pitch()}, {out.columns(), step_elements}, first).view);
}

// 0, 1, 2 and so on. It is timed as a fill.
template <typename T>
Matrix counting(int64_t count) {
  const Matrix numbers = temporary(dtype_of<T>(), 1, count);
  filled_like(numbers, 0).run_into(numbers, abi::Part::TimeOnly);
  for (int64_t i = 0; runtime->computes_values && i < count; ++i)
    reinterpret_cast<T*>(numbers.view.address)[i] = static_cast<T>(i);
  return numbers;
}

// An absent operand has no dtype.
inline Start unless(bool is_absent, const Start& start) { return is_absent ? Start{} : start; }

// Many functions end in an optional temporary buffer, and then an optional count.
using Buffer = AscendC::LocalTensor<std::uint8_t>;
inline int64_t count_in(int64_t all) { return all; }
inline int64_t count_in(int64_t all, const Buffer&) { return all; }
inline int64_t count_in(int64_t, std::uint32_t count) { return count; }
inline int64_t count_in(int64_t, const Buffer&, std::uint32_t count) { return count; }

// Such a formula computes in FP32, whatever the tensors hold.
template <Step (*Formula)(const Matrix&)>
Step in_fp32(const Matrix& x) {
  return Formula(widened(x));
}

template <typename Formula, typename T, typename... Rest>
void map(Formula formula, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
         const Rest&... rest) {
  const int64_t count = count_in(src.GetSize(), rest...);
  store(row(dst.start(), count), formula(row(src.start(), count)));
}
template <typename Formula, typename T, typename... Rest>
void map_pairs(Formula formula, const AscendC::LocalTensor<T>& dst,
               const AscendC::LocalTensor<T>& src0, const AscendC::LocalTensor<T>& src1,
               const Rest&... rest) {
  const int64_t count = count_in(src0.GetSize(), rest...);
  store(row(dst.start(), count), formula(row(src0.start(), count), row(src1.start(), count)));
}

}  // namespace tilecast::steps
