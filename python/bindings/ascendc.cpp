// tilecast._core.ascendc: runs compiled kernels, and takes their launches into a recording.
#include <pybind11/stl.h>

#include "ascendc/runtime/runtime.h"
#include "core/record/laid_out.h"
#include "isa/program_bytes.h"
#include "python/bindings/errors.h"
#include "python/bindings/recording.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

using Storages = std::map<StorageId, StorageId>;

// Returns where each of the launch's storages went.
std::vector<StorageId> append(Recording& recording, const Program& launch,
                              const std::vector<SiteId>& sites, const Storages& known,
                              const std::map<StorageId, int>& l2_policies) {
  if (sites.size() != launch.sites.size()) fail(ErrorKind::Usage, "each site needs its line");
  std::vector<StorageId> storages(launch.storages.size(), kNone);
  for (const auto& [theirs, ours] : known) storages.at(theirs) = ours;
  LaidOutRecorder recorder(recording);
  recorder.append(launch, sites, storages);
  for (const auto& [theirs, policy] : l2_policies)
    recorder.set_l2(storages.at(theirs), static_cast<L2Policy>(policy));
  return storages;
}

}  // namespace

void bind_ascendc(py::module_& parent) {
  py::module_ module = parent.def_submodule("ascendc");
  module.def("run_job", [](std::shared_ptr<ChipSpec> chip, std::vector<std::string> images,
                           std::string entry, std::vector<std::string> arguments,
                           std::string folder, bool computes_values, std::uint32_t max_instructions,
                           int idle_seconds) {
    ascendc::run_job({std::move(chip), std::move(images), std::move(entry), std::move(arguments),
                      std::move(folder), computes_values, max_instructions, idle_seconds});
  });
  module.def("read_program", [](const py::bytes& bytes) {
    return std::make_shared<Program>(program_from_bytes(std::string_view(bytes)));
  });
  module.def("append", &append);
}

}  // namespace tilecast::python
