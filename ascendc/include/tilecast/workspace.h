// The system's workspace, and lists of tensors in GM.
#pragma once

#include "tensor.h"

namespace tilecast {

struct SystemWorkspace {
  std::uint8_t* address = nullptr;
};

// On a board the framework gives one to a kernel that sets none.
inline std::uint8_t* system_workspace() {
  if (std::uint8_t* given = core_local<SystemWorkspace>().address) return given;
  static void* own = nullptr;
  if (!own) own = runtime->allocate(AscendC::RESERVED_WORKSPACE);
  return static_cast<std::uint8_t*>(own);
}

}  // namespace tilecast

inline uint8_t* GetSysWorkSpacePtr() { return tilecast::system_workspace(); }

namespace AscendC {

using ::GetSysWorkSpacePtr;

inline void SetSysWorkspace(GM_ADDR workspace) {
  tilecast::core_local<tilecast::SystemWorkspace>().address = workspace;
}
inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
  return workspace ? workspace + RESERVED_WORKSPACE : nullptr;
}

template <typename T>
class TensorDesc {
 public:
  void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
  uint64_t GetDim() const { return rank_; }
  uint64_t GetIndex() const { return index_; }
  uint64_t GetShape(uint32_t axis) const {
    if (axis >= rank_)
      tilecast::fault("GetShape: the axis is %u, but the tensor has %lu", axis, rank_);
    return shape_[axis];
  }
  T* GetDataPtr() const { return data_; }
  GlobalTensor<T> GetDataObj() const {
    uint64_t elements = 1;
    for (uint64_t axis = 0; axis < rank_; ++axis) elements *= shape_[axis];
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data_, elements);
    return tensor;
  }

 private:
  friend class ListTensorDesc;

  uint64_t* shape_ = nullptr;
  uint64_t rank_ = 0;
  uint64_t index_ = 0;
  T* data_ = nullptr;
};

// In words of 64 bits: the offset in bytes of the pointers; for each tensor its rank and index in
// one word, and its shape; and then the pointers. All tensors have the first one's rank.
class ListTensorDesc {
 public:
  ListTensorDesc() = default;
  ListTensorDesc(void* data, uint32_t size_bytes = UINT32_MAX, uint32_t tensors = UINT32_MAX) {
    Init(data, size_bytes, tensors);
  }

  void Init(void* data, uint32_t size_bytes = UINT32_MAX, uint32_t tensors = UINT32_MAX) {
    words_.SetGlobalBuffer(static_cast<uint64_t*>(data));
    first_pointer_ = words_.GetValue(0) / sizeof(uint64_t);
    // A tensor of rank 0 still has one word of shape.
    entry_words_ = 1 + Std::max(words_.GetValue(1) & UINT32_MAX, 1U);
    if (tensors != UINT32_MAX && tensors != GetSize())
      tilecast::fault("ListTensorDesc: the list has %u tensors, not %u", GetSize(), tensors);
    if (const uint64_t needed = (first_pointer_ + GetSize()) * sizeof(uint64_t);
        size_bytes != UINT32_MAX && needed > size_bytes)
      tilecast::fault("ListTensorDesc: the list takes %lu bytes, not %u", needed, size_bytes);
  }

  uint32_t GetSize() const { return (first_pointer_ - 1) / entry_words_; }
  template <typename T>
  T* GetDataPtr(uint32_t index) const {
    return reinterpret_cast<T*>(words_.GetValue(first_pointer_ + index));
  }
  template <typename T>
  void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
    if (index >= GetSize())
      tilecast::fault("GetDesc: the index is %u, but the list has %u tensors", index, GetSize());
    if (!desc.shape_) tilecast::fault("GetDesc: the TensorDesc needs SetShapeAddr first");
    const uint64_t entry = 1 + (index * entry_words_);
    const uint64_t head = words_.GetValue(entry);
    desc.rank_ = head & UINT32_MAX;
    desc.index_ = head >> 32U;
    for (uint64_t axis = 0; axis < desc.rank_; ++axis)
      desc.shape_[axis] = words_.GetValue(entry + 1 + axis);
    desc.data_ = GetDataPtr<T>(index);
  }

 private:
  GlobalTensor<uint64_t> words_;
  uint64_t first_pointer_ = 1;
  uint64_t entry_words_ = 1;
};

}  // namespace AscendC
