#include "ascendc/runtime/journal.h"

#include <fcntl.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <vector>

#include "isa/program_bytes.h"

namespace tilecast::ascendc {
namespace {

constexpr int kStoppedStatus = 70;

int events_file = -1;
std::string journal_folder;  // NOLINT(cert-err58-cpp): an empty string cannot throw
volatile std::sig_atomic_t idle_seconds = -1;  // negative on the host
int idle_limit_seconds = 0;
void (*report_division)(const Frames&) = nullptr;

[[noreturn]] void end_with(std::string_view event, std::string_view detail, const Frames& frames,
                           std::string_view message) {
  FramesText buffer;
  write_event({event, detail, text_of(frames, buffer), message});
  static_cast<void>(std::fflush(nullptr));
  _exit(kStoppedStatus);
}

void on_signal(int number, siginfo_t* /*info*/, void* context) {
  if (number == SIGVTALRM) {
    if (idle_seconds < 0) return;
    idle_seconds = idle_seconds + 1;
    if (idle_seconds <= idle_limit_seconds) return;
  }
  if (number == SIGFPE && idle_seconds >= 0) {  // in a kernel's own code, so it may allocate
    const Frames frames = interrupted_frames(context);
    if (step_over_division(context)) return report_division(frames);
  }
  // The frames may be as broken as the rest, so the signal is on record before they are read.
  const std::array<char, 2> digits{static_cast<char>('0' + (number / 10)),
                                   static_cast<char>('0' + (number % 10))};
  const std::string_view text(digits.data(), digits.size());
  write_event({"signal", text, "", ""});
  end_with("signal", text, interrupted_frames(context), "");
}

}  // namespace

void open_journal(const std::string& folder) {
  journal_folder = folder;
  events_file = open((folder + "/events").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (events_file < 0) fail(ErrorKind::Usage, "cannot write to ", folder);
}

void write_event(std::initializer_list<std::string_view> fields) {
  std::array<char, 8192> line{};
  std::size_t size = 0;
  for (const std::string_view field : fields) {
    for (const char letter : field.substr(0, line.size() / 8))
      line[size++] = letter == '\t' || letter == '\n' ? ' ' : letter;
    line[size++] = '\t';
  }
  line[size - 1] = '\n';
  if (write(events_file, line.data(), size) < 0) _exit(kStoppedStatus);
}

void write_program(const std::string& name, const Program& program) {
  std::ofstream file(journal_folder + '/' + name, std::ios::binary);
  write_bytes(program, [&](std::string_view bytes) {
    file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  });
  file.close();
  if (!file)
    fail(ErrorKind::Limit, "cannot write ", program.size(), " instructions to ", journal_folder);
}

void stop(ErrorKind kind, std::string_view message) {
  end_with("error", std::to_string(static_cast<int>(kind)), calling_frames(), message);
}

void watch_for_faults(int most_idle_seconds, void (*on_division)(const Frames&)) {
  report_division = on_division;
  idle_limit_seconds = most_idle_seconds;
  static std::vector<char> spare_stack(std::size_t{1} << 18U);  // a kernel may overflow its own
  stack_t stack{};
  stack.ss_sp = spare_stack.data();
  stack.ss_size = spare_stack.size();
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGVTALRM})
    sigaction(number, &action, nullptr);
  static_cast<void>(std::signal(SIGINT, SIG_DFL));
  const itimerval each_second{.it_interval = {1, 0}, .it_value = {1, 0}};
  setitimer(ITIMER_VIRTUAL, &each_second, nullptr);
}

void note_progress(bool is_in_kernel) { idle_seconds = is_in_kernel ? 0 : -1; }

}  // namespace tilecast::ascendc
