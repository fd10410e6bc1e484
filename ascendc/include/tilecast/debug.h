// printf, DumpTensor and assertions. They take no simulated time.
#pragma once

#include <assert.h>

#include "dump.h"
#include "print.h"
#include "tensor.h"

namespace AscendC {

template <typename... Values>
int printf(const char* format, const Values&... values) {
  if (tilecast::runtime && tilecast::runtime->core && !tilecast::prints_in_kernels()) return 0;
  return tilecast::print(stdout, format, values...);
}
template <typename... Values>
void PRINTF(const char* format, const Values&... values) {
  AscendC::printf(format, values...);
}

template <typename Tensor>
void DumpTensor(const Tensor& tensor, uint32_t desc, uint32_t dumpSize) {
  tilecast::dump(tensor.start(), desc, dumpSize);
}
template <typename Tensor, typename Shape>
void DumpTensor(const Tensor& tensor, uint32_t desc, uint32_t dumpSize, const Shape& shapeInfo) {
  tilecast::dump(tensor.start(), desc, dumpSize, shapeInfo.shape, shapeInfo.shapeDim);
}
template <typename Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t index, uint32_t countOff, uint32_t dumpSize) {
  tilecast::dump(tensor.start().plus(countOff), index, dumpSize);
}

// Times are known only after the run, so a stamp is a mark in the trace.
inline void PrintTimeStamp(uint32_t descId) {
  char text[32];
  std::snprintf(text, sizeof text, "descId %u", descId);
  tilecast::runtime->mark(tilecast::abi::Mark::Point, 0, text, "default");
}

[[noreturn]] inline void Trap() { tilecast::fault("the kernel called Trap"); }

}  // namespace AscendC

// The C library's printf cannot take a half.
using AscendC::printf;
using AscendC::PRINTF;

template <typename T>
void asc_dump(const T* input, uint32_t desc, uint32_t dump_size) {
  tilecast::dump(tilecast::dumped_start(input), desc, dump_size);
}
template <typename T>
void asc_dump_gm(const T* input, uint32_t desc, uint32_t dump_size) {
  asc_dump(input, desc, dump_size);
}
template <typename T>
void asc_dump_ubuf(const T* input, uint32_t desc, uint32_t dump_size) {
  asc_dump(input, desc, dump_size);
}
template <typename T>
void asc_dump_l1buf(const T* input, uint32_t desc, uint32_t dump_size) {
  asc_dump(input, desc, dump_size);
}
template <typename T>
void asc_dump_cbuf(const T* input, uint32_t desc, uint32_t dump_size) {
  asc_dump(input, desc, dump_size);
}
inline void asc_time_stamp(uint32_t desc_id) { AscendC::PrintTimeStamp(desc_id); }
[[noreturn]] inline void trap() { AscendC::Trap(); }

#define ascendc_assert(condition, ...) \
  ((condition) ? static_cast<void>(0) : ::tilecast::fail_assertion(#condition, ##__VA_ARGS__))

// Huawei's compiler keeps these only when it builds for the CPU, and drops their arguments unread.
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define ASSERT(...)
#define KERNEL_LOG(...)
