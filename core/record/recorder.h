// Builds a Program from the script's calls. Errors carry no script line; the caller adds it.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/chip/chip_spec.h"
#include "core/record/tensor.h"
#include "isa/intern_table.h"
#include "isa/program.h"

namespace tilecast {

inline constexpr std::int64_t kMaxEventId = 65535;

// A transfer (no opcode) or an instruction of the table. Unused tensors are null. A transfer into
// Memory::SCALAR is get_value; one out of it, or of a number and no x, is set_value.
struct Call {
  const Opcode* opcode = nullptr;
  Tensor* x = nullptr;
  Tensor* y = nullptr;
  Tensor* extra = nullptr;
  Tensor* out = nullptr;
  Attributes attributes;
  SiteId site = 0;
};

struct CustomCall {
  std::string name;
  std::string pipe;  // may have a core's prefix
  std::vector<Tensor*> inputs;
  std::vector<Tensor*> outputs;
  std::int64_t ops = 0;
  std::int64_t cycles = 0;
  SiteId site = 0;
};

struct FlagCall {
  Kind kind = Kind::SetFlag;
  std::string_view source;
  std::string_view target;
  std::int64_t event_id = 0;
  SiteId site = 0;
};

class Recorder {
 public:
  // Without a chip it checks calls and infers shapes, but records nothing.
  explicit Recorder(std::shared_ptr<const ChipSpec> chip,
                    std::uint32_t max_instructions = kMaxInstructions);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder() = default;

  // Gives the output its type. The form's result differs from that when only a part is written.
  const Form& record(const Call& call);
  void tag_last(std::int64_t set_value, std::int64_t expect_value);
  void record_custom(const CustomCall& call);
  void record_flag(const FlagCall& call);
  // Ascend C's CrossCoreSetFlag or CrossCoreWaitFlag.
  void record_group_flag(Kind kind, std::int64_t mode, std::string_view pipe, std::int64_t flag_id,
                         SiteId site);
  void record_barrier(std::string_view pipe, SiteId site);
  void record_scalar(std::int64_t cycles, SiteId site);
  void record_sync_all(SiteId site);
  void record_next_block(SiteId site);
  void record_dump(Tensor& tensor, SiteId site);
  void set_ready(Tensor& tensor, bool ready);
  void set_hit_ratio(float ratio) { hit_ratio_ = ratio; }

  SiteId add_site(Site site);
  CoreId find_core(std::string_view name);
  void switch_core(CoreId core) { core_ = core; }
  void begin_vector_scope(std::string name);
  void end_vector_scope();
  // Ends the operator being recorded, and returns the next one's index. Empty ones count only
  // when `keep_empty`.
  std::uint32_t end_op(bool keep_empty);
  // Nothing may be recorded after this.
  void finish();
  Program take_program() { return std::move(program_); }

  [[nodiscard]] bool is_recording() const { return chip_ != nullptr; }
  [[nodiscard]] const ChipSpec& chip() const { return *chip_; }
  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] CoreId core() const { return core_; }
  [[nodiscard]] Serial serial() const { return serial_; }
  [[nodiscard]] bool is_finished() const { return is_finished_; }
  // The tensor's storage on the core that used it last, or kNone.
  [[nodiscard]] StorageId find_storage(const Tensor& tensor) const;

 protected:
  // Called when a tensor gets a storage, and when a GM tensor is first written.
  virtual void on_bound(Tensor& /*owner*/, StorageId /*storage*/) {}
  virtual void on_gm_written(Tensor& /*owner*/, StorageId /*storage*/) {}

 private:
  friend class LaidOutRecorder;
  friend class Stretch;

  using FormKey = std::array<std::uint64_t, 10>;
  struct FlagEnd {
    Pipe pipe;
    std::optional<CoreId> core;
  };

  TypeId intern(const TensorType& type);
  TypeId type_id_of(Tensor* tensor);
  FormId find_form(const Call& call);
  FormId add_form(Form form);
  FormId control_form(Kind kind, Pipe pipe, std::int64_t count, FlagRoute route = {});
  [[nodiscard]] Form build_form(const Call& call) const;

  TypeId whole_type_of(Tensor& tensor);
  void widen(Storage& storage, TypeId type) const;
  void note_write(Tensor& owner, StorageId id, InstructionId instruction);
  void make_room(std::size_t instructions);
  // On this core; kNone if it has none yet.
  [[nodiscard]] StorageId bound_storage(const Tensor& tensor) const;
  StorageId storage_for(Tensor& tensor, Use use);
  StorageId bind(Tensor& owner, Use use);
  StorageId add_storage(Tensor& owner);
  StorageId own_copy(Tensor& owner, CoreId core);
  std::array<StorageId, 2> storages_for_halves(Tensor& tensor);
  void add_operand(Tensor& tensor, Use use, Pipe pipe) {
    add_operand(tensor, storage_for(tensor, use), use, pipe);
  }
  void add_operand(Tensor& tensor, StorageId id, Use use, Pipe pipe);
  void check_queue_turn(const Tensor& tensor, Storage& storage, Use use);
  Pipe next_pipe(const Form& form);
  void begin_instruction(FormId form, SiteId site, Pipe pipe);
  void claim_side(const Form& form, SiteId site);
  void end_phase();
  FlagEnd parse_flag_end(std::string_view text, Pipe meaning_of_vec);
  void warn_once(std::string_view kind, SiteId site, std::string message);

  std::shared_ptr<const ChipSpec> chip_;
  std::uint32_t max_instructions_;
  Serial serial_;
  Program program_;
  CoreId core_ = 0;
  float hit_ratio_ = -1;
  InstructionId phase_begin_ = 0;
  InstructionId op_begin_ = 0;

  InternTable type_table_;
  std::vector<const TypeInfo*> types_;  // the program's, which are slow to index
  InternTable form_table_;
  std::vector<FormKey> form_keys_;  // by form; blank for those kept in the two tables below
  InternTable control_table_;
  std::map<std::string, FormId> custom_forms_;
  std::map<std::string, CoreId, std::less<>> cores_by_name_;
  std::unordered_map<std::uint64_t, StorageId> bindings_;             // by tensor uid and core
  std::unordered_map<std::uint64_t, std::vector<StorageId>> copies_;  // by tensor uid
  std::map<std::pair<std::uint64_t, CoreId>, std::size_t> queue_index_;
  std::map<std::pair<CoreId, Memory>, StorageId> whole_buffers_;

  bool in_vector_scope_ = false;
  unsigned register_loads_ = 0;
  unsigned register_computations_ = 0;
  bool is_finished_ = false;
};

}  // namespace tilecast
