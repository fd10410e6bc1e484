// What the kernel's process tells the one that started it: files in a folder.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "ascendc/runtime/frames.h"
#include "isa/error.h"
#include "isa/program.h"

namespace tilecast::ascendc {

// The file `events` has a line of fields for each event, with tabs between them.
void open_journal(const std::string& folder);
// Takes no memory, so that a signal handler may call it.
void write_event(std::initializer_list<std::string_view> fields);
void write_program(const std::string& name, const Program& program);

// Ends the process. The place is that of the user's code that is running.
[[noreturn]] void stop(ErrorKind kind, std::string_view message);

// Turns crashes, and a kernel that runs on with no instruction, into events.
// A kernel goes on after a division by zero, of which `on_division` is told.
void watch_for_faults(int most_idle_seconds, void (*on_division)(const Frames&));
// From the moment of the call, `is_in_kernel` says if the time without a call counts.
void note_progress(bool is_in_kernel);

}  // namespace tilecast::ascendc
