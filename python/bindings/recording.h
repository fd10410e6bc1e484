// A Recorder that knows about Python: script lines, tensors with values, and the running block.
#pragma once

#include <pybind11/pybind11.h>

#include <map>
#include <utility>
#include <vector>

#include "core/record/recorder.h"
#include "python/bindings/repeat.h"

namespace tilecast::python {

// Holds Python references, so it must be destroyed with the GIL held.
class Recording : public Recorder {
 public:
  // An isolated recording undoes, when it ends, what it did to tensors that were made before it.
  Recording(std::shared_ptr<const ChipSpec> chip, std::uint32_t max_instructions, bool is_isolated);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() override;

  // The open block of this thread or asyncio task, or else a recording that only checks.
  static Recording& current();
  // Of the recording that was made last.
  static inline Serial latest_serial = 0;

  // Call before anything changes a tensor.
  void before_change(Tensor& tensor) {
    if (tensor.written_in != 0 && tensor.written_in != serial()) take_over(tensor);
    if (is_isolated_) remember(tensor);
  }
  std::shared_ptr<Program> close();

  // The call that Python is making now. Line numbers are looked up once for each call site.
  SiteId current_site();
  SiteId site_at(const std::string& file, int line);

  // Outside a Chip block, says once that nothing is recorded.
  void warn_if_outside() const {
    if (!is_recording()) warn_outside();
  }

  void count_uncalled(SiteId site, int change) {
    if (site >= uncalled_.size()) uncalled_.resize(site + 1);
    uncalled_[site] += change;
  }
  // The sites of instructions that were built but never called.
  [[nodiscard]] std::vector<SiteId> uncalled_sites() const;

  // The `_values` of the GM tensors that had any when this block first used them.
  std::vector<std::pair<StorageId, pybind11::object>> value_sources;
  // Set once values were asked for; only then do this block's outputs feed later blocks.
  bool has_values = false;
  Repeats repeats;

 protected:
  void on_bound(Tensor& owner, StorageId storage) override;
  void on_gm_written(Tensor& owner, StorageId storage) override;

 private:
  struct CallSite {
    pybind11::object code;
    int offset;
    SiteId site;
  };

  struct Remembered {
    pybind11::object object;
    Tensor tensor;
    pybind11::object values;
    StorageId values_storage;
    Serial known_since;
  };

  static void warn_outside();
  void take_over(Tensor& tensor);
  void remember(Tensor& tensor);

  PyObject* self_ = nullptr;
  bool is_isolated_;
  std::vector<Remembered> remembered_;
  InternTable call_site_table_;
  std::vector<CallSite> call_sites_;
  std::map<std::pair<std::string, int>, SiteId> named_sites_;
  std::vector<std::int64_t> uncalled_;  // by site
};

void bind_recording(pybind11::module_& module);

}  // namespace tilecast::python
