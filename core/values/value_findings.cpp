#include "core/values/value_findings.h"

#include <algorithm>

#include "isa/error.h"

namespace tilecast {
namespace {

constexpr std::size_t kMostListed = 20;

// "24 of 128 elements, within [104:128]"
std::string describe_unwritten(const View& view, const Contents& contents) {
  const TensorType& type = view.type;
  if (contents.is_blank()) return concat("all ", type.elements(), " elements");
  const Array flags = contents.unwritten(view);
  Extents position{};
  Extents begin = type.shape;
  Extents end{};
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < flags.size(); ++i) {
    if (flags.as<bool>()[i]) {
      ++count;
      for (int axis = 0; axis < type.rank; ++axis) {
        begin[axis] = std::min(begin[axis], position[axis]);
        end[axis] = std::max(end[axis], position[axis] + 1);
      }
    }
    for (int axis = type.rank - 1; axis >= 0 && ++position[axis] == type.shape[axis]; --axis)
      position[axis] = 0;
  }
  std::string box;
  for (int axis = 0; axis < type.rank; ++axis) append_item(box, begin[axis], ':', end[axis]);
  return concat(count, " of ", type.elements(), " elements, within [", box, "]");
}

const char* advice_for(const Form& form, const Operand& operand, const Contents& contents) {
  if (operand.use == Use::Atomic) {
    return form.attributes.atomic == Atomic::Add
               ? "An atomic add needs a start: zero the tensor first"
               : "An atomic max or min needs a start: fill the tensor first";
  }
  if (operand.type.memory == Memory::GM && contents.is_blank())
    return "If it is an input, make it with Tensor.from_numpy";
  return "Write them first, or slice them off";
}

}  // namespace

void ValueFindings::note_unwritten_read(InstructionId id, std::size_t operand, const View& view,
                                        const Contents& contents) {
  Note& note = unwritten_[{program_->instructions[id].site, operand}];
  ++note.count;
  if (id >= note.instruction) return;
  const Form& form = program_->form_of(id);
  const SiteId made_at = program_->storages[program_->refs_of(id)[operand].storage].site;
  note.instruction = id;
  note.site = program_->instructions[id].site;
  note.text = concat(form.name, " on ", program_->lane_name(program_->instructions[id].lane),
                     " reads memory that nothing wrote: ", describe_unwritten(view, contents),
                     contents.is_blank() ? " of " : ", of ", view.type,
                     made_at == 0 ? "" : " made at " + program_->site_text(made_at));
  note.advice = advice_for(form, form.operands[operand], contents);
}

void ValueFindings::note_unwritten_dump(const Dump& dump, std::int64_t count) {
  Note& note = unwritten_[{dump.site, kNone}];
  if (note.count++ > 0) return;
  note.instruction = dump.position;
  note.site = dump.site;
  note.text = concat("dump_tensor reads memory that nothing wrote: ", count, " elements of ",
                     program_->types[dump.type].type);
  note.advice = "They show as nan, or with every bit set";
}

void ValueFindings::note_partly_written(StorageId storage, const Contents& contents) {
  const Storage& info = program_->storages[storage];
  Note note{.instruction = info.last_write,
            .kind = "partly-written",
            .site = program_->instructions[info.last_write].site};
  if (outputs_.size() < kMostListed) {
    const View whole{.type = program_->types[info.type].type};
    note.text = concat("the output ", whole.type, " is only partly written: nothing wrote ",
                       describe_unwritten(whole, contents));
    note.advice = "Check the tiling's tails";
  }
  outputs_.push_back(std::move(note));
}

void ValueFindings::note_non_finite(InstructionId id, NonFinite made) {
  if (made.infinity) first_infinity_ = std::min(first_infinity_, id);
  if (made.nan) first_nan_ = std::min(first_nan_, id);
}

Findings ValueFindings::list() const {
  std::vector<Note> notes = outputs_;
  for (const auto& [key, note] : unwritten_) notes.push_back(note);
  const std::size_t total = notes.size();
  std::erase_if(notes, [](const Note& note) { return note.text.empty(); });
  std::ranges::stable_sort(notes, {}, &Note::instruction);
  notes.resize(std::min(notes.size(), kMostListed));

  Findings findings;
  findings.reserve(notes.size());
  for (const Note& note : notes) {
    findings.push_back({note.kind, program_->sites[note.site],
                        concat(note.text, note.count > 1 ? concat(" (", note.count, " times)") : "",
                               ". ", note.advice)});
  }
  if (total > notes.size())
    findings.push_back(
        {"unwritten", {}, concat(total - notes.size(), " more places have unwritten memory")});
  const auto add_first = [&](InstructionId id, const char* what) {
    if (id == kNone) return;
    const Form& form = program_->form_of(id);
    findings.push_back(
        {"not-finite", program_->site_of(id),
         concat(form.name, " on ", program_->lane_name(program_->instructions[id].lane),
                " is the first instruction to ", what, ", in ", form.target())});
  };
  add_first(first_infinity_, "overflow to infinity");
  add_first(first_nan_, "make a NaN");
  return findings;
}

}  // namespace tilecast
