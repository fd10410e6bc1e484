#include "ascendc/runtime/runtime.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "ascendc/runtime/cores.h"
#include "ascendc/runtime/frames.h"
#include "ascendc/runtime/instructions.h"
#include "ascendc/runtime/journal.h"
#include "ascendc/runtime/posts.h"

namespace tilecast::ascendc {
namespace {

std::string_view name_of(abi::Pipe pipe) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"PIPE-S", "PIPE-MTE2", "PIPE-MTE1", "PIPE-M", "PIPE-FIX",
                                       "PIPE-V", "PIPE-MTE3", "PIPE-ALL"});
  return kNames.at(index_of(pipe));
}

// Numbers the places that calls come from, over the whole run.
class Sites {
 public:
  SiteId of(const Frames& frames) {
    std::uint64_t hash = 0;
    for (std::size_t i = 0; i < frames.count; ++i) hash = mix_hash(hash, frames.addresses[i]);
    SiteId id = table_.find(hash, [&](SiteId known) { return frames_[known] == frames; });
    if (id != kNone) return id;
    id = static_cast<SiteId>(frames_.size());
    frames_.push_back(frames);
    table_.add(hash, id);
    return id;
  }

  // A site's file holds its frames, until the other process looks them up.
  void add_up_to(SiteId id, Recorder& recorder) const {
    while (recorder.program().sites.size() <= id) {
      FramesText buffer;
      recorder.add_site({std::string(text_of(frames_[recorder.program().sites.size()], buffer))});
    }
  }
  [[nodiscard]] SiteId latest() const { return static_cast<SiteId>(frames_.size() - 1); }

 private:
  InternTable table_;
  std::vector<Frames> frames_{Frames{}};
};

constexpr std::size_t kPipes = index_of(abi::Pipe::All) + 1;
constexpr std::size_t kEventIds = 8;

struct OpenLaunch {
  Recorder& recorder;
  Instructions& instructions;
  Cores& cores;
  Posts posts;
  // The forms of flags within a core, by their pipes, id and kind. This spares reading names.
  std::vector<FormId> flag_forms = std::vector<FormId>(kPipes * kPipes * kEventIds * 2, kNone);
};

// The images call plain functions, so the process has one of these.
struct Process {
  Job job;
  abi::Runtime runtime;
  std::vector<abi::FindThunk> thunk_finders;
  GlobalMemory gm;
  Sites sites;
  OpenLaunch* open = nullptr;
  std::int64_t launches = 0;
  std::uint32_t instructions = 0;  // of the launches that have ended
};
Process* process = nullptr;

void stop_if_too_long() {
  if (!process->open) return;
  const std::uint64_t count = process->instructions + process->open->recorder.program().size();
  if (std::cmp_less(count, process->job.max_instructions)) return;
  stop(ErrorKind::Limit,
       concat("the kernel has run ", count,
              " instructions, which is the limit, so it may loop for ever. If it does not, give it "
              "a smaller input, or launch it from Python in Chip(..., max_instructions=N)"));
}

// No exception may pass through the user's code. Inlined, so that the frame is the entry's.
template <typename Body>
[[gnu::always_inline]] inline auto enter(Body body) {
  try {
    const SiteId site = process->sites.of(frames_above(__builtin_frame_address(0)));
    if (process->open) process->sites.add_up_to(site, process->open->recorder);
    note_progress(process->open != nullptr);
    return body(site);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Limit) stop_if_too_long();
    stop(error.kind(), error.reason());
  } catch (const std::exception& error) {
    stop(ErrorKind::Limit, error.what());
  }
}

OpenLaunch& in_kernel() {
  if (!process->open) fail(ErrorKind::Usage, "this must stand in a kernel, not in the host's code");
  return *process->open;
}

void run(const abi::Call& call) {
  enter([&](SiteId site) { in_kernel().instructions.run(call, site); });
}

void flag_to_peer(FlagCall call, int peer) {
  Recorder& recorder = in_kernel().recorder;
  const bool is_set = call.kind == Kind::SetFlag;
  const std::string own = recorder.program().cores[recorder.core()].name;
  const std::string other = concat(in_kernel().cores.is_on_cube() == (peer >= 0) ? "aic" : "aiv",
                                   peer >= 0 ? peer : -2 - peer);
  const std::string from = concat(is_set ? own : other, '_', call.source);
  const std::string to = concat(is_set ? other : own, '_', call.target);
  call.source = from;
  call.target = to;
  recorder.record_flag(call);
}

void flag(bool is_set, abi::Pipe source, abi::Pipe target, int id, int peer) {
  enter([&](SiteId site) {
    Recorder& recorder = in_kernel().recorder;
    const FlagCall call{is_set ? Kind::SetFlag : Kind::WaitFlag, name_of(source), name_of(target),
                        id, site};
    if (peer != -1) return flag_to_peer(call, peer);
    if (id < 0 || std::cmp_greater_equal(id, kEventIds)) return recorder.record_flag(call);
    const std::size_t route = (index_of(source) * kPipes) + index_of(target);
    FormId& form = in_kernel().flag_forms[(((route * kEventIds) + id) * 2) + (is_set ? 1 : 0)];
    if (form != kNone) return LaidOutRecorder(recorder).record(form, site, {});
    recorder.record_flag(call);
    form = recorder.program().instructions.back().form;
  });
}

void barrier(abi::Pipe pipe) {
  enter([&](SiteId site) { in_kernel().recorder.record_barrier(name_of(pipe), site); });
}

void cross_core_flag(bool is_set, int mode, abi::Pipe pipe, int id) {
  enter([&](SiteId site) {
    if (pipe == abi::Pipe::All && is_set)
      fail(ErrorKind::Rule,
           "CrossCoreSetFlag cannot take PIPE_ALL; name the pipe that wrote the data");
    in_kernel().recorder.record_group_flag(is_set ? Kind::SetFlag : Kind::WaitFlag, mode,
                                           name_of(pipe == abi::Pipe::All ? abi::Pipe::S : pipe),
                                           id, site);
    if (is_set) {
      in_kernel().cores.set_flag(mode, id);
    } else {
      in_kernel().cores.wait_flag(id);
    }
  });
}

void sync_all(bool joins_both_kinds) {
  enter([&](SiteId site) {
    in_kernel().recorder.record_sync_all(site);
    const bool has_other_kind = in_kernel().cores.sync_all();
    if (!joins_both_kinds || has_other_kind) return;
    in_kernel().instructions.report(
        "barrier-skipped", site,
        concat(
            "SyncAll<false> also waits for the ",
            in_kernel().cores.is_on_cube() ? "vector" : "cube",
            " cores, but none of them calls it, so a board would hang. Call it on both kinds of a "
            "mixed kernel, or use SyncAll<true> for the vector cores alone"),
        true);
  });
}

void scalar(std::int64_t cycles) {
  enter([&](SiteId site) { in_kernel().recorder.record_scalar(cycles, site); });
}

void yield() {
  enter([](SiteId) { in_kernel().cores.yield(); });
}

void post(const void* key) {
  enter([&](SiteId site) { in_kernel().posts.post(key, site); });
}

void await(const void* key) {
  enter([&](SiteId site) { in_kernel().posts.await(key, site); });
}

int add_cut(abi::Memory memory, std::int64_t first_byte, std::int64_t part_bytes, int parts) {
  return enter([&](SiteId site) {
    return in_kernel().instructions.add_cut(static_cast<Memory>(memory),
                                            {.first_byte = first_byte,
                                             .part_bytes = part_bytes,
                                             .parts = static_cast<std::uint32_t>(parts),
                                             .site = site});
  });
}

// It needs no line, so it spares the walk over the stack.
void add_turn(int cut, int part, bool is_freed) {
  constexpr std::size_t kMostTurns = 20'000'000;  // advice then finds the rest unsuited
  if (!process->open || process->open->recorder.program().turns.size() >= kMostTurns) return;
  LaidOutRecorder(process->open->recorder)
      .add_turn({.cut = static_cast<std::uint32_t>(cut),
                 .part = static_cast<std::uint16_t>(part),
                 .is_freed = static_cast<std::uint16_t>(is_freed)});
}

abi::Thunk thunk_in(std::size_t image, const abi::Launch& launch) {
  if (image >= process->thunk_finders.size()) return nullptr;
  return process->thunk_finders[image](launch.thunk);
}

void save_launch(const abi::Launch& launch, SiteId site, Recorder& recorder) {
  for (auto& [address, allocation] : process->gm.allocations()) {
    const StorageId storage = std::exchange(allocation.storage, kNone);
    if (storage == kNone) continue;
    write_event({"allocation", std::to_string(storage), std::to_string(allocation.number),
                 std::exchange(allocation.is_read, false) ? "1" : "0",
                 std::exchange(allocation.is_written, false) ? "1" : "0"});
  }
  recorder.finish();
  process->instructions += recorder.program().size();
  const std::string file = concat(process->launches++, ".program");
  write_program(file, recorder.program());
  write_event({"launch", launch.kernel, std::to_string(index_of(launch.kind)),
               std::to_string(launch.blocks), std::to_string(site), file});
}

void launch(const abi::Launch& launch) {
  enter([&](SiteId site) {
    if (process->open) fail(ErrorKind::Usage, "a kernel cannot launch another");
    const abi::Thunk on_cube = thunk_in(1, launch);
    if (!on_cube && launch.kind != abi::KernelKind::Vector)
      fail(ErrorKind::Usage, launch.kernel,
           " is missing from the code compiled for the cube cores");
    Recorder recorder(process->job.chip, process->job.max_instructions - process->instructions);
    process->sites.add_up_to(process->sites.latest(), recorder);
    Instructions instructions(recorder, process->gm, process->runtime);
    Cores cores(recorder, process->runtime, launch, thunk_in(0, launch), on_cube, site);
    const Pages shared(abi::kSharedBytes);
    process->runtime.shared = shared.begin();
    OpenLaunch open{recorder, instructions, cores, {recorder, instructions, process->gm}};
    process->open = &open;
    note_progress(true);
    const bool has_ended = cores.run();
    note_progress(false);
    process->open = nullptr;
    instructions.finish();
    save_launch(launch, site, recorder);
    if (!has_ended) stop(ErrorKind::Deadlock, "deadlock: some cores of this launch wait for ever");
  });
}

void* allocate(std::size_t size_bytes) {
  return enter([&](SiteId site) { return process->gm.allocate(size_bytes, site); });
}

void release(void* address) {
  enter([&](SiteId) { process->gm.release(address); });
}

std::int64_t bytes_left(const void* address) {
  const Allocation* allocation = process->gm.find(address);
  if (!allocation) return -1;
  return std::max<std::int64_t>(allocation->pages.begin() + allocation->size_bytes -
                                    static_cast<const std::uint8_t*>(address),
                                0);
}

void fault(const char* message) { stop(ErrorKind::Rule, message); }

void overflow(abi::Memory memory, const char* message) {
  write_event({"subject", concat(static_cast<Memory>(memory))});
  stop(ErrorKind::Capacity, message);
}

void finding(const char* kind, const char* message, bool is_certain) {
  enter([&](SiteId site) { in_kernel().instructions.report(kind, site, message, is_certain); });
}

void report_division(const Frames& frames) {
  const SiteId known = process->sites.latest();
  const SiteId site = process->sites.of(frames);
  if (site <= known || !process->open) return;
  process->sites.add_up_to(site, process->open->recorder);
  process->open->instructions.report(
      "division-by-zero", site,
      "this divides a whole number by zero. The chip goes on with an undefined result, which is "
      "harmless only if nothing uses it",
      false);
}

void mark(abi::Mark what, std::uint64_t id, const char* message, const char* domain) {
  FramesText buffer;
  const Recorder* recorder = process->open ? &process->open->recorder : nullptr;
  write_event({"mark", std::to_string(index_of(what)), std::to_string(id),
               text_of(calling_frames(), buffer),
               recorder ? recorder->program().cores[recorder->core()].name : "",
               std::to_string(recorder ? recorder->program().size() : 0), domain, message});
}

abi::Runtime runtime_for(const Job& job) {
  const ChipSpec& chip = *job.chip;
  abi::Runtime runtime{.computes_values = job.computes_values,
                       .cube_cores = chip.cube_cores,
                       .vector_cores = chip.vector_cores,
                       .freq_mhz = chip.freq_mhz,
                       .chip_name = chip.name.c_str(),
                       .run = run,
                       .flag = flag,
                       .barrier = barrier,
                       .cross_core_flag = cross_core_flag,
                       .sync_all = sync_all,
                       .scalar = scalar,
                       .yield = yield,
                       .launch = launch,
                       .allocate = allocate,
                       .release = release,
                       .bytes_left = bytes_left,
                       .fault = fault,
                       .finding = finding,
                       .mark = mark,
                       .post = post,
                       .await = await,
                       .add_cut = add_cut,
                       .add_turn = add_turn,
                       .overflow = overflow};
  runtime.capacity_bytes[0] = chip.memory.l2_bytes;
  for (std::size_t memory = 1; memory < abi::kMemoryCount; ++memory)
    runtime.capacity_bytes[memory] = chip.buffers[memory].size_bytes;
  return runtime;
}

template <typename Function>
Function find_function(void* image, const std::string& name) {
  void* found = dlsym(image, name.c_str());
  if (!found) stop(ErrorKind::Usage, "the source has no function " + name);
  return reinterpret_cast<Function>(found);
}

}  // namespace

void run_job(const Job& job) {
  static Process only;
  only.job = job;
  only.runtime = runtime_for(only.job);
  process = &only;
  open_journal(job.folder);
  watch_for_faults(job.most_idle_seconds, report_division);
  std::vector<void*> images;
  for (const std::string& path : job.images) {
    void* image = images.emplace_back(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!image) stop(ErrorKind::Usage, dlerror());  // NOLINT(concurrency-mt-unsafe)
    const auto attach = find_function<abi::Attach>(image, "tilecast_attach");
    add_image(reinterpret_cast<const void*>(attach));
    attach(&only.runtime);
    only.thunk_finders.push_back(find_function<abi::FindThunk>(image, "tilecast_find_thunk"));
  }
  std::vector<char*> arguments;
  arguments.reserve(job.arguments.size() + 1);
  for (std::string& argument : only.job.arguments) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  const auto entry = find_function<int (*)(int, char**)>(images.at(0), job.entry);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the user's destructors and buffers need a real exit
  std::exit(entry(static_cast<int>(arguments.size() - 1), arguments.data()));
}

}  // namespace tilecast::ascendc
