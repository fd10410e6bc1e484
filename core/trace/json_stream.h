// Appends JSON text to a buffer and hands it on in chunks. A DOM would cost twenty times as much.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tilecast {

using Sink = std::function<void(std::string_view)>;

// In quotes, with escapes. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view text);

// A time, written in microseconds with three decimals. Not negative.
struct Nanoseconds {
  std::int64_t count;
};

// Written with two decimals. Not negative.
struct Hundredths {
  double value;
};

// Each put writes at `out`, which must have room, and returns the end of what it wrote.
inline constexpr std::size_t kLongestNumber = 32;

inline char* put(char* out, std::string_view text) {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

// Not negative.
inline char* put(char* out, std::int64_t value) {
  return std::to_chars(out, out + kLongestNumber, static_cast<std::uint64_t>(value)).ptr;
}

// ".000" to ".999"
inline constexpr auto kThousandths = [] {
  std::array<std::array<char, 4>, 1000> table{};
  const auto digit = [](std::size_t value) { return static_cast<char>('0' + (value % 10)); };
  for (std::size_t i = 0; i < table.size(); ++i)
    table[i] = {'.', digit(i / 100), digit(i / 10), digit(i)};
  return table;
}();

inline char* put(char* out, Nanoseconds time) {
  const auto count = static_cast<std::uint64_t>(time.count);
  if (count < 10'000) {
    *out++ = static_cast<char>('0' + (count / 1000));
  } else {
    out = put(out, static_cast<std::int64_t>(count / 1000));
  }
  out = put(out, {kThousandths[count % 1000].data(), 4});
  // Some importers truncate microseconds * 1000. Where that would lose a nanosecond, a digit far
  // below one, but still within a double's reach, keeps both them and those that round exact.
  const auto exact = static_cast<double>(time.count);
  if (exact / 1e3 * 1e3 < exact) out = put(out, count < 100'000'000 ? "0000001" : "0001");
  return out;
}

inline char* put(char* out, Hundredths number) {
  constexpr double kLargest = 1e18;
  const double scaled = (number.value * 100) + 0.5;
  const auto hundredths = static_cast<std::int64_t>(scaled < kLargest ? scaled : kLargest);
  return put(put(out, hundredths / 100), {kThousandths[hundredths % 100 * 10].data(), 3});
}

class JsonStream {
 public:
  explicit JsonStream(Sink sink) : sink_(std::move(sink)) {}

  // Room for that many bytes, to be filled with put and handed back to commit.
  char* reserve(std::size_t size_bytes) {
    if (size_ + size_bytes > buffer_.size()) buffer_.resize(size_ + size_bytes);
    return buffer_.data() + size_;
  }

  void commit(const char* end) {
    size_ = static_cast<std::size_t>(end - buffer_.data());
    if (size_ >= kChunkBytes) send_whole_chunks();
  }

  JsonStream& operator<<(std::string_view text) { return append(text, text.size()); }
  JsonStream& operator<<(std::int64_t count) { return append(count, kLongestNumber); }
  JsonStream& operator<<(Nanoseconds time) { return append(time, kLongestNumber); }
  JsonStream& operator<<(Hundredths number) { return append(number, kLongestNumber); }

  void flush();

 private:
  // Stays in the CPU's cache, and as a multiple of the page size is the cheapest to write.
  static constexpr std::size_t kChunkBytes = std::size_t{1} << 18U;

  template <typename Value>
  JsonStream& append(Value value, std::size_t most_bytes) {
    commit(put(reserve(most_bytes), value));
    return *this;
  }

  void send_whole_chunks();

  Sink sink_;
  std::vector<char> buffer_ = std::vector<char>(kChunkBytes + 4096);
  std::size_t size_ = 0;
};

}  // namespace tilecast
