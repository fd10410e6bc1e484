// A Program as bytes, for another process that runs the same build. This is no stored format.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "isa/program.h"

namespace tilecast {

using ByteSink = std::function<void(std::string_view)>;

void write_bytes(const Program& program, const ByteSink& sink);
std::string to_bytes(const Program& program);
Program program_from_bytes(std::string_view bytes);

}  // namespace tilecast
