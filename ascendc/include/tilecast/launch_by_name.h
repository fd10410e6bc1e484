// ACLRT_LAUNCH_KERNEL. The host's file does not see the kernel's parameters, so the arguments
// travel without their types. A generated aclrtlaunch_NAME.h includes this.
#pragma once

#include "../acl/acl.h"

#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel

#define TILECAST_LAUNCHER(kernel)                                                       \
  extern "C" void tilecast_launcher_of_##kernel(const ::tilecast::LaunchByName&);       \
  template <typename... Arguments>                                                      \
  uint32_t aclrtlaunch_##kernel(uint32_t blocks, aclrtStream, Arguments... arguments) { \
    const ::tilecast::UntypedArgument all[] = {::tilecast::untyped(arguments)..., {}};  \
    tilecast_launcher_of_##kernel({#kernel, blocks, all, sizeof...(arguments)});        \
    return 0;                                                                           \
  }

namespace tilecast {

template <typename T>
UntypedArgument untyped(const T& value) {
  if constexpr (std::is_class_v<T> && !std::is_convertible_v<T, float>) {
    return {false, &value};
  } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return {false, (const void*)value};
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return {true, nullptr, static_cast<long double>(value)};
  } else {
    return {true, nullptr, static_cast<double>(value)};
  }
}

}  // namespace tilecast
