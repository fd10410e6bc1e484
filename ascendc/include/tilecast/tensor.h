// LocalTensor and GlobalTensor.
#pragma once

#include <cstring>

#include "constants.h"
#include "shapes.h"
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
using TBufHandle = uint8_t*;

// Where a LocalTensor lies. Libraries read and write these fields.
struct TBuffAddr {
  uint32_t dataLen = 0;     // in bytes
  uint64_t bufferAddr = 0;  // an offset into the memory, or what GetPhyAddr gave
  TBufHandle bufferHandle = nullptr;
  uint8_t logicPos = static_cast<uint8_t>(TPosition::MAX);
  uint32_t buffer_end_bytes = 0;  // of the queue's or TBuf's buffer, or 0
};

template <typename T, TPosition Position = TPosition::GM,
          typename LayoutType = Layout<Shape<>, Stride<>>>
class TensorTrait {
 public:
  using LiteType = T;
  using LiteLayoutType = LayoutType;
  static constexpr TPosition tPos = Position;

  constexpr TensorTrait(const LayoutType& layout = {}) : layout_(layout) {}
  LayoutType& GetLayout() { return layout_; }
  constexpr const LayoutType& GetLayout() const { return layout_; }
  void SetLayout(const LayoutType& layout) { layout_ = layout; }

 private:
  LayoutType layout_;
};

template <typename T, TPosition Position, typename LayoutType>
constexpr TensorTrait<T, Position, LayoutType> MakeTensorTrait(const LayoutType& layout) {
  return {layout};
}

template <typename T>
struct is_tensorTrait : std::false_type {
  using Primitive = T;
};
template <typename T, TPosition Position, typename LayoutType>
struct is_tensorTrait<TensorTrait<T, Position, LayoutType>> : std::true_type {
  using Primitive = T;
};
template <typename T>
using PrimT = typename is_tensorTrait<T>::Primitive;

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

inline const char* name_of(abi::Memory memory) {
  constexpr const char* kNames[] = {"GM", "UB", "L1", "L0A", "L0B", "L0C", "FB", "BT"};
  return kNames[static_cast<int>(memory)];
}

inline std::uint8_t* memory_start(abi::Memory memory) {
  return core().memories[static_cast<int>(memory)];
}

// On the chip a local address is an offset. Kernels also pass on what GetPhyAddr gave them, whole
// or cut to 32 bits.
inline std::uint8_t* local_address(abi::Memory memory, std::uint64_t address) {
  std::uint8_t* first = memory_start(memory);
  const auto capacity =
      static_cast<std::uint64_t>(runtime->capacity_bytes[static_cast<int>(memory)]);
  if (address <= capacity) return first + address;
  const auto from_first =
      static_cast<std::uint32_t>(address - reinterpret_cast<std::uintptr_t>(first));
  const bool is_pointer = static_cast<std::int64_t>(address) > UINT32_MAX || from_first <= capacity;
  return first + (is_pointer ? from_first : static_cast<std::int64_t>(address));
}

inline Start start_of(const AscendC::TBuffAddr& place, abi::DType dtype) {
  const auto position = static_cast<AscendC::TPosition>(place.logicPos);
  const abi::Memory memory = memory_of(position);
  if (position == AscendC::TPosition::MAX) return {nullptr, nullptr, memory, dtype};
  return {local_address(memory, place.bufferAddr),
          place.buffer_end_bytes != 0 ? memory_start(memory) + place.buffer_end_bytes : nullptr,
          memory, dtype};
}

template <typename T>
Start start_in_gm(const T* address) {
  auto* bytes = reinterpret_cast<std::uint8_t*>(const_cast<std::remove_cv_t<T>*>(address));
  return {bytes, nullptr, abi::Memory::GM, dtype_of<T>()};
}

// One core signals to another by writing a line of its data cache and cleaning it. The other
// invalidates that line and reads it.
struct CacheLines {
  const void* written = nullptr;      // last, and not yet cleaned
  const void* invalidated = nullptr;  // last, and not yet read

  static const void* line_of(const void* address) {
    return static_cast<const std::uint8_t*>(address) -
           (reinterpret_cast<std::uintptr_t>(address) % AscendC::CACHE_LINE_SIZE);
  }
};

// It comes after the other cores' signals so far, and is no race with their later ones.
inline void read_signal(const Start& element, const void* key) {
  runtime->await(key);
  abi::Call access = call("get_value", abi::Part::TimeOnly);
  access.x = element.dense(1);
  // Otherwise the runtime has the error to give.
  access.x.is_immediate = runtime->computes_values && runtime->bytes_left(element.address) > 0;
  runtime->run(access);
}

// The scalar unit's access to one element.
inline void access_element(const Start& element, bool is_write) {
  if (element.memory == abi::Memory::GM) {
    CacheLines& lines = core_local<CacheLines>();
    const void* line = CacheLines::line_of(element.address);
    if (is_write) lines = {line, nullptr};
    if (line && lines.invalidated == line)
      return read_signal(element, std::exchange(lines.invalidated, nullptr));
  }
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

inline bool is_mapped(const Start& element) {
  if (element.memory == abi::Memory::GM) return runtime->bytes_left(element.address) > 0;
  const std::int64_t offset = element.address - memory_start(element.memory);
  return offset >= 0 && offset < runtime->capacity_bytes[static_cast<int>(element.memory)];
}

// What `tensor(index)` gives: it reads or writes when it is used. Kept in an `auto` variable, it is
// a copy of the value, as it would be on the chip.
template <typename T>
class Element {
 public:
  Element(const Start& start, std::int64_t index)
      : place_(start.plus_bytes(index * kBitsOf<T> / 8)) {
    if (is_mapped(place_)) std::memcpy(static_cast<void*>(&value_), place_.address, sizeof value_);
  }
  Element(const Element&) = default;

  operator T() const {
    if (!std::exchange(is_read_, true)) read_element<T>(place_, 0);
    return value_;
  }
  T* operator&() const { return reinterpret_cast<T*>(place_.address); }

  T operator=(T value) && {
    write_element<T>(place_, 0, value);
    return value;
  }
  T operator=(T value) & {
    is_read_ = true;
    return value_ = value;
  }
  T operator=(const Element& other) && { return std::move(*this) = static_cast<T>(other); }
  T operator=(const Element& other) & { return *this = static_cast<T>(other); }
#define TILECAST_UPDATE(op)                                                   \
  template <typename Value>                                                   \
  T operator op## = (const Value& value) && {                                 \
    return std::move(*this) = static_cast<T>(static_cast<T>(*this) op value); \
  }                                                                           \
  template <typename Value>                                                   \
  T operator op## = (const Value& value) & {                                  \
    return *this = static_cast<T>(static_cast<T>(*this) op value);            \
  }
  TILECAST_UPDATE(+)
  TILECAST_UPDATE(-)
  TILECAST_UPDATE(*)
  TILECAST_UPDATE(/)
  TILECAST_UPDATE(|)
  TILECAST_UPDATE(&)
#undef TILECAST_UPDATE
  T operator++() && { return std::move(*this) += 1; }
  T operator++(int) && { return (std::move(*this) += 1) - 1; }

 private:
  Start place_;
  T value_{};
  mutable bool is_read_ = false;
};

struct QueueBuffer {
  std::int64_t address = 0;
  std::int64_t size_bytes = 0;
  bool is_in_use = false;
  // The flags that have been set for it, and not yet awaited; each an event, and an id or -1.
  std::uint8_t ready_event = 0;
  std::uint8_t free_event = 0;
  int ready_id = -1;
  int free_id = -1;
  AscendC::TTagType tag = 0;
};

inline QueueBuffer* buffer_of(AscendC::TBufHandle handle) {
  return reinterpret_cast<QueueBuffer*>(handle);
}

// What both kinds of tensor carry beside their address.
template <typename T>
class DescribedTensor {
 public:
  using PrimType = AscendC::PrimT<T>;

  void SetShapeInfo(const AscendC::ShapeInfo& info) { shape_info_ = info; }
  AscendC::ShapeInfo GetShapeInfo() const { return shape_info_; }
  void SetTensorTrait(const T& trait) { trait_ = trait; }
  const auto& GetTensorTrait() const { return trait_; }

 protected:
  static constexpr std::int64_t kBits = kBitsOf<PrimType>;

 private:
  AscendC::ShapeInfo shape_info_;
  std::conditional_t<AscendC::is_tensorTrait<T>::value, T, bool> trait_{};
};

}  // namespace tilecast

namespace AscendC {

template <typename T>
class LocalTensor : public tilecast::DescribedTensor<T> {
  using tilecast::DescribedTensor<T>::kBits;

 public:
  using PrimType = PrimT<T>;

  LocalTensor() {}
  explicit LocalTensor(const TBuffAddr& address) : address_(address) {}
  LocalTensor(TPosition position, uint32_t address, uint32_t elements)
      : LocalTensor(position, address, elements * kBits / 8, nullptr) {}
  // For a TensorTrait, which knows its position and its size.
  template <typename Trait = T, typename = typename Trait::LiteLayoutType>
  explicit LocalTensor(uint32_t address)
      : LocalTensor(T::tPos, address, tilecast::elements_of(T{}.GetLayout().GetShape())) {}
  // For the allocators.
  LocalTensor(TPosition position, int64_t address, int64_t size_bytes,
              tilecast::QueueBuffer* buffer)
      : address_{static_cast<uint32_t>(size_bytes), static_cast<uint64_t>(address),
                 reinterpret_cast<TBufHandle>(buffer), static_cast<uint8_t>(position),
                 static_cast<uint32_t>(buffer ? buffer->address + buffer->size_bytes : 0)} {}

  PrimType GetValue(uint32_t index) const {
    return tilecast::read_element<PrimType>(start(), index);
  }
  template <typename Value>
  void SetValue(uint32_t index, Value value) const {
    tilecast::write_element<PrimType>(start(), index, static_cast<PrimType>(value));
  }
  tilecast::Element<PrimType> operator()(uint32_t index) const { return {start(), index}; }

  // For `sum = a + b` on whole tensors.
  template <typename Expression, typename = decltype(&Expression::assign_to)>
  void operator=(const Expression& result) const {
    result.assign_to(start(), GetSize());
  }

  // Local addresses have 32 bits, so an offset that wrapped goes backwards.
  LocalTensor operator[](uint32_t offset) const {
    const int64_t offset_bytes = static_cast<int32_t>(offset) * kBits / 8;
    LocalTensor part = *this;
    part.address_.bufferAddr += offset_bytes;
    part.address_.dataLen = Std::max(address_.dataLen - offset_bytes, 0);
    return part;
  }

  template <typename Other>
  LocalTensor<Other> ReinterpretCast() const {
    return LocalTensor<Other>(address_);
  }

  void SetAddr(const TBuffAddr& address) { address_ = address; }
  template <typename Other>
  void SetAddrWithOffset(const LocalTensor<Other>& other, uint32_t offset) {
    address_ = other[offset].address_;
  }
  void InitBuffer(uint32_t address, uint32_t elements) {
    address_.bufferAddr = address;
    SetSize(elements);
  }
  TBufHandle GetBufferHandle() const { return address_.bufferHandle; }

  uint32_t GetSize() const { return address_.dataLen * int64_t{8} / kBits; }
  void SetSize(uint32_t elements) { address_.dataLen = elements * kBits / 8; }
  uint32_t GetLength() const { return address_.dataLen; }
  void SetBufferLen(uint32_t size_bytes) { address_.dataLen = size_bytes; }
  int32_t GetPosition() const { return address_.logicPos; }
  // A pointer of the host, so that a kernel may cast it and read through it.
  uint64_t GetPhyAddr(uint32_t offset = 0) const {
    return reinterpret_cast<uint64_t>(start().plus(offset).address);
  }

  // The tag belongs to the buffer, so that it passes through a queue.
  void SetUserTag(TTagType tag) const { buffer("SetUserTag").tag = tag; }
  TTagType GetUserTag() const { return buffer("GetUserTag").tag; }

  tilecast::Start start() const {
    return tilecast::start_of(address_, tilecast::dtype_of<PrimType>());
  }
  tilecast::QueueBuffer& buffer(const char* caller) const {
    if (!address_.bufferHandle)
      tilecast::fault("%s: the tensor does not come from a queue", caller);
    return *tilecast::buffer_of(address_.bufferHandle);
  }

  TBuffAddr address_;
};

template <typename T>
class GlobalTensor : public tilecast::DescribedTensor<T> {
  using tilecast::DescribedTensor<T>::kBits;

 public:
  using PrimType = PrimT<T>;

  GlobalTensor() {}

  void SetGlobalBuffer(const PrimType* address, uint64_t elements = 0) {
    address_ = const_cast<PrimType*>(address);
    bufferSize_ = elements;
  }

  PrimType GetValue(uint64_t index) const {
    return tilecast::read_element<std::remove_cv_t<PrimType>>(start(), index);
  }
  void SetValue(uint64_t index, PrimType value) const {
    tilecast::write_element<PrimType>(start(), index, value);
  }
  tilecast::Element<PrimType> operator()(uint64_t index) const {
    return {start(), static_cast<int64_t>(index)};
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor part = *this;
    part.address_ = GetPhyAddr(offset);
    part.bufferSize_ = offset < bufferSize_ ? bufferSize_ - offset : 0;
    return part;
  }

  template <typename Other>
  GlobalTensor<Other> ReinterpretCast() const {
    GlobalTensor<Other> same;
    same.SetGlobalBuffer(reinterpret_cast<const PrimT<Other>*>(address_),
                         bufferSize_ * kBits / tilecast::kBitsOf<PrimT<Other>>);
    same.bypasses_l2_ = bypasses_l2_;
    return same;
  }

  template <CacheRwMode Mode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode mode) {
    bypasses_l2_ = mode == CacheMode::CACHE_MODE_DISABLE;
  }

  uint64_t GetSize() const { return bufferSize_; }
  PrimType* GetPhyAddr(uint64_t offset = 0) const {
    return reinterpret_cast<PrimType*>(start().address +
                                       (static_cast<int64_t>(offset) * kBits / 8));
  }

  tilecast::Start start() const {
    tilecast::Start first = tilecast::start_in_gm(address_);
    first.bypasses_l2 = bypasses_l2_;
    return first;
  }

  PrimType* address_ = nullptr;
  uint64_t bufferSize_ = 0;
  bool bypasses_l2_ = false;
};

template <Hardware Where = Hardware::UB>
class LocalMemAllocator {
 public:
  uint32_t GetCurAddr() const { return next_bytes_; }

  template <TPosition Position, typename T>
  LocalTensor<T> Alloc(uint32_t elements) {
    const uint32_t address = next_bytes_;
    next_bytes_ += tilecast::round_up(elements * tilecast::kBitsOf<PrimT<T>> / 8, ONE_BLK_SIZE);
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
  template <typename Trait>
  LocalTensor<Trait> Alloc() {
    return Alloc<Trait::tPos, Trait>(tilecast::elements_of(Trait{}.GetLayout().GetShape()));
  }

 private:
  static constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC,  TPosition::A1,
                                             TPosition::A2, TPosition::B2,       TPosition::CO1,
                                             TPosition::C2, TPosition::C2PIPE2GM};
  static constexpr TPosition kPosition = kPositions[static_cast<int>(Where)];

  uint32_t next_bytes_ = 0;
};

}  // namespace AscendC
