#include "core/trace/json_stream.h"

#include <nlohmann/json.hpp>

namespace tilecast {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

void JsonStream::send_whole_chunks() {
  const std::size_t sent = size_ - (size_ % kChunkBytes);
  sink_({buffer_.data(), sent});
  size_ -= sent;
  std::memcpy(buffer_.data(), buffer_.data() + sent, size_);
}

void JsonStream::flush() {
  sink_({buffer_.data(), size_});
  size_ = 0;
}

}  // namespace tilecast
