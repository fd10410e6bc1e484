// Appends JSON text to a buffer and hands it on in chunks. A DOM would cost twenty times as much.
#pragma once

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

// A time, written in microseconds with three decimals.
struct Nanoseconds {
  std::int64_t count;
};

class JsonStream {
 public:
  explicit JsonStream(Sink sink) : sink_(std::move(sink)) {}

  JsonStream& operator<<(std::string_view text) {
    if (text.size() > room()) {
      flush();
      if (text.size() > room()) {
        sink_(text);
        return *this;
      }
    }
    std::memcpy(cursor_, text.data(), text.size());
    cursor_ += text.size();
    return *this;
  }

  JsonStream& operator<<(std::int64_t value) {
    if (room() < kLongestNumber) flush();
    cursor_ = std::to_chars(cursor_, cursor_ + kLongestNumber, value).ptr;
    return *this;
  }

  JsonStream& operator<<(Nanoseconds time) {
    *this << time.count / 1000;
    write_decimals(time.count % 1000, 3);
    // Some importers truncate microseconds * 1000. Where that would lose a nanosecond, a digit far
    // below one keeps both them and those that round exact.
    const auto exact = static_cast<double>(time.count);
    if (exact / 1e3 * 1e3 < exact) *this << "0000001";
    return *this;
  }

  // With two decimals; not negative.
  void write_hundredths(double value) {
    const auto hundredths =
        static_cast<std::int64_t>((value * 100) + 0.5);  // NOLINT(bugprone-incorrect-roundings)
    *this << hundredths / 100;
    write_decimals(hundredths % 100, 2);
  }

  void flush() {
    sink_({buffer_.data(), static_cast<std::size_t>(cursor_ - buffer_.data())});
    cursor_ = buffer_.data();
  }

 private:
  static constexpr std::size_t kChunkBytes = std::size_t{1} << 18U;  // stays in the CPU's cache
  static constexpr std::size_t kLongestNumber = 32;

  [[nodiscard]] std::size_t room() const {
    return static_cast<std::size_t>(buffer_.data() + kChunkBytes - cursor_);
  }

  // Follows an integer, which left room.
  void write_decimals(std::int64_t value, int digits) {
    *cursor_ = '.';
    for (int place = digits; place > 0; --place, value /= 10)
      cursor_[place] = static_cast<char>('0' + (value % 10));
    cursor_ += digits + 1;
  }

  Sink sink_;
  std::vector<char> buffer_ = std::vector<char>(kChunkBytes);
  char* cursor_ = buffer_.data();
};

}  // namespace tilecast
