// LocalTensor and GlobalTensor.
#pragma once

#include <cstring>

#include "views.h"

namespace AscendC {

enum class TPosition : int32_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  SHM = SPM,
  TSCM,
  C2PIPE2GM,
  C2PIPE2LOCAL,
  MAX
};
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };
enum class CacheMode {
  CACHE_MODE_DISABLE,
  CACHE_MODE_NORMAL,
  CACHE_MODE_LAST,
  CACHE_MODE_PERSISTENT = 4
};
enum class CacheRwMode { READ = 1, WRITE, RW };
using TTagType = int32_t;

}  // namespace AscendC

namespace tilecast {

constexpr abi::Memory memory_of(AscendC::TPosition position) {
  using P = AscendC::TPosition;
  using abi::Memory;
  switch (position) {
    case P::GM:
    case P::CO2: return Memory::GM;
    case P::A1:
    case P::B1:
    case P::C1:
    case P::TSCM:
    case P::SPM: return Memory::L1;
    case P::A2: return Memory::L0A;
    case P::B2: return Memory::L0B;
    case P::C2: return Memory::BT;
    case P::CO1: return Memory::L0C;
    case P::C2PIPE2GM: return Memory::FB;
    default: return Memory::UB;
  }
}

inline std::uint8_t* memory_start(abi::Memory memory) {
  return core().memories[static_cast<int>(memory)];
}

// The scalar unit's access to one element.
inline void access_element(const Start& element, bool is_write) {
  abi::Call access = call(is_write ? "set_value" : "get_value", abi::Part::TimeOnly);
  (is_write ? access.out : access.x) = element.dense(1);
  access.options.has_scalar = is_write;
  if (kIsCube && element.memory != abi::Memory::GM) return;
  runtime->run(access);
}

template <typename T>
T read_element(const Start& start, std::int64_t index) {
  const Start element = start.plus_bytes(index * kBitsOf<T> / 8);
  access_element(kBitsOf<T> < 8 ? element.as(abi::DType::UINT8) : element, false);
  T value;
  std::memcpy(static_cast<void*>(&value), element.address, sizeof value);
  return value;
}

template <typename T>
void write_element(const Start& start, std::int64_t index, const T& value) {
  const Start element = start.plus_bytes(index * static_cast<std::int64_t>(sizeof value));
  access_element(element, true);
  std::memcpy(element.address, &value, sizeof value);
}

// What `tensor(index)` gives: it reads or writes when it is used.
template <typename T>
class Element {
 public:
  Element(const Start& start, std::int64_t index) : start_(start), index_(index) {}
  Element(const Element&) = default;
  operator T() const { return read_element<T>(start_, index_); }
  Element& operator=(T value) {
    write_element<T>(start_, index_, value);
    return *this;
  }
  Element& operator=(const Element& other) { return *this = static_cast<T>(other); }
  Element& operator+=(T value) { return *this = static_cast<T>(static_cast<T>(*this) + value); }

 private:
  Start start_;
  std::int64_t index_;
};

struct QueueBuffer;

}  // namespace tilecast

namespace AscendC {

template <typename T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  LocalTensor(TPosition position, uint32_t address, uint32_t elements)
      : LocalTensor(position, address, elements * tilecast::kBitsOf<T> / 8, nullptr) {}
  // For the allocators.
  LocalTensor(TPosition position, int64_t address, int64_t size_bytes,
              tilecast::QueueBuffer* buffer)
      : address_(tilecast::memory_start(tilecast::memory_of(position)) + address),
        size_bytes_(size_bytes),
        position_(position),
        buffer_(buffer) {}

  T GetValue(uint32_t index) const { return tilecast::read_element<T>(start(), index); }
  template <typename Value>
  void SetValue(uint32_t index, Value value) const {
    tilecast::write_element<T>(start(), index, static_cast<T>(value));
  }
  tilecast::Element<T> operator()(uint32_t index) const { return {start(), index}; }

  LocalTensor operator[](uint32_t offset) const {
    LocalTensor part = *this;
    part.address_ += offset * tilecast::kBitsOf<T> / 8;
    part.size_bytes_ -= offset * tilecast::kBitsOf<T> / 8;
    return part;
  }

  template <typename Other>
  LocalTensor<Other> ReinterpretCast() const {
    LocalTensor<Other> same;
    same.address_ = address_;
    same.buffer_end_ = buffer_end_;
    same.size_bytes_ = size_bytes_;
    same.position_ = position_;
    same.buffer_ = buffer_;
    return same;
  }

  uint32_t GetSize() const { return size_bytes_ * 8 / tilecast::kBitsOf<T>; }
  void SetSize(uint32_t elements) { size_bytes_ = elements * tilecast::kBitsOf<T> / 8; }
  uint32_t GetLength() const { return size_bytes_; }
  void SetBufferLen(uint32_t size_bytes) { size_bytes_ = size_bytes; }
  int32_t GetPosition() const { return static_cast<int32_t>(position_); }
  // A pointer of the host, so that a kernel may cast it and read through it.
  uint64_t GetPhyAddr(uint32_t offset = 0) const {
    return reinterpret_cast<uint64_t>(start().plus(offset).address);
  }

  tilecast::Start start() const {
    return {address_, buffer_end_, tilecast::memory_of(position_), tilecast::dtype_of<T>()};
  }

  uint8_t* address_ = nullptr;
  const uint8_t* buffer_end_ = nullptr;
  int64_t size_bytes_ = 0;
  TPosition position_ = TPosition::VECCALC;
  tilecast::QueueBuffer* buffer_ = nullptr;
};

template <typename T>
class GlobalTensor {
 public:
  using PrimType = T;

  void SetGlobalBuffer(const T* address, uint64_t elements = 0) {
    address_ = reinterpret_cast<uint8_t*>(const_cast<T*>(address));
    elements_ = elements;
  }

  T GetValue(uint64_t index) const { return tilecast::read_element<T>(start(), index); }
  void SetValue(uint64_t index, T value) const {
    tilecast::write_element<T>(start(), index, value);
  }
  tilecast::Element<T> operator()(uint64_t index) const {
    return {start(), static_cast<int64_t>(index)};
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor part = *this;
    part.address_ += static_cast<int64_t>(offset) * tilecast::kBitsOf<T> / 8;
    part.elements_ = offset < elements_ ? elements_ - offset : 0;
    return part;
  }

  template <typename Other>
  GlobalTensor<Other> ReinterpretCast() const {
    GlobalTensor<Other> same;
    same.address_ = address_;
    same.bypasses_l2_ = bypasses_l2_;
    same.elements_ = elements_ * tilecast::kBitsOf<T> / tilecast::kBitsOf<Other>;
    return same;
  }

  template <CacheRwMode Mode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode mode) {
    bypasses_l2_ = mode == CacheMode::CACHE_MODE_DISABLE;
  }

  uint64_t GetSize() const { return elements_; }
  T* GetPhyAddr(uint64_t offset = 0) const {
    return reinterpret_cast<T*>(start().plus(static_cast<int64_t>(offset)).address);
  }

  tilecast::Start start() const {
    return {address_, nullptr, tilecast::abi::Memory::GM, tilecast::dtype_of<T>(), bypasses_l2_};
  }

  uint8_t* address_ = nullptr;
  uint64_t elements_ = 0;
  bool bypasses_l2_ = false;
};

template <Hardware Where = Hardware::UB>
class LocalMemAllocator {
 public:
  uint32_t GetCurAddr() const { return next_bytes_; }

  template <TPosition Position, typename T>
  LocalTensor<T> Alloc(uint32_t elements) {
    const uint32_t address = next_bytes_;
    next_bytes_ += elements * tilecast::kBitsOf<T> / 8;
    return {Position, address, elements};
  }
  template <TPosition Position, typename T, uint32_t Elements>
  LocalTensor<T> Alloc() {
    return Alloc<Position, T>(Elements);
  }
  template <typename T>
  LocalTensor<T> Alloc(uint32_t elements) {
    return Alloc<kPosition, T>(elements);
  }
  template <typename T, uint32_t Elements>
  LocalTensor<T> Alloc() {
    return Alloc<kPosition, T>(Elements);
  }

 private:
  static constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC,  TPosition::A1,
                                             TPosition::A2, TPosition::B2,       TPosition::CO1,
                                             TPosition::C2, TPosition::C2PIPE2GM};
  static constexpr TPosition kPosition = kPositions[static_cast<int>(Where)];

  uint32_t next_bytes_ = 0;
};

}  // namespace AscendC
