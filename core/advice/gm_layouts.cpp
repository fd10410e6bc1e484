// Stores a GM tensor in another way: with aligned rows, or as NZ.
#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

#include "core/advice/changes.h"
#include "core/advice/rewriter.h"

namespace tilecast {
namespace {

struct Traffic {
  double bytes = 0;
  bool is_only_packed = true;  // every use turns it into NZ on the way to L1
  bool is_only_cube = true;
  bool is_in_library = false;
};

// Tensors of one type that one line uses first.
struct Group {
  std::set<StorageId> storages;
  InstructionId first_use = kNone;
  double bytes = 0;
};

// `edit` changes the type and the offset of each view of the group's tensors.
template <typename Edit>
Program relaid(const Subject& subject, const Group& group, const TensorType& whole, Edit edit) {
  Rewriter rewriter(subject.program, subject.chip);
  for (const StorageId storage : group.storages) rewriter.retype(storage, whole);
  return rewriter.rewrite([&](InstructionId id, Step& step) {
    for (std::size_t i = 0; i < step.refs.size(); ++i) {
      if (!group.storages.contains(step.refs[i].storage)) continue;
      require_suited(subject.program.form_of(id).kind == Kind::Transfer);
      std::vector<TensorType> types = operand_types(rewriter.draft().forms[step.form]);
      require_suited(types[i].dtype == whole.dtype);
      edit(types[i], step.refs[i].offset);
      step.form = rewriter.retyped(step.form, types);
    }
    rewriter.emit(step);
  });
}

Program with_pitch(const Subject& subject, const Group& group, TensorType whole,
                   std::int64_t pitch) {
  const std::int64_t row = whole.last_dim();
  Extents shape = whole.shape;
  shape[whole.rank - 1] = pitch;
  whole.set_shape({shape.data(), whole.rank});
  return relaid(subject, group, whole, [&](TensorType& view, Offset& offset) {
    std::int64_t last_column = offset % row;
    for (int axis = 0; axis < view.rank; ++axis) {
      std::int64_t& stride = view.strides[axis];
      require_suited(stride >= 0);
      if (stride % row == 0) {
        stride = stride / row * pitch;
      } else {
        last_column += (view.shape[axis] - 1) * stride;
      }
    }
    require_suited(last_column < row);  // a flat view would take in the padding
    offset = (offset / row * pitch) + (offset % row);
  });
}

Program as_nz(const Subject& subject, const Group& group, TensorType whole) {
  whole.format = Format::NZ;
  return relaid(subject, group, whole,
                [](TensorType& view, Offset& /*offset*/) { view.format = Format::NZ; });
}

// Whole lines, or for short rows a size that never crosses one.
std::int64_t aligned_pitch(const TensorType& type, const ChipSpec& chip) {
  const std::int64_t bits = bits_of(type.dtype);
  const std::int64_t bytes = std::max(ceil_div(type.last_dim() * bits, 8), kBlockBytes);
  const auto step = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(bytes)));
  return round_up(bytes, std::min(step, chip.memory.line_bytes)) * 8 / bits;
}

std::vector<Traffic> traffic_by_storage(const Subject& subject) {
  const Program& program = subject.program;
  std::vector<Traffic> traffic(program.storages.size());
  for (InstructionId id = 0; id < program.size(); ++id) {
    const Form& form = program.form_of(id);
    for (const OperandRef& ref : program.refs_of(id)) {
      Traffic& each = traffic[ref.storage];
      each.bytes += static_cast<double>(form.size_bytes);
      each.is_only_packed &= form.converts_format && form.target().memory == Memory::L1;
      each.is_only_cube &= form.side == kCubeSide;
      each.is_in_library |= subject.is_library(id);
    }
  }
  return traffic;
}

}  // namespace

void propose_gm_layouts(const Subject& subject, Changes& changes) {
  const Program& program = subject.program;
  const std::vector<Traffic> traffic = traffic_by_storage(subject);
  // By whether it is for NZ, the type, the line, and in a library the operator.
  std::map<std::tuple<bool, TypeId, SiteId, std::uint32_t>, Group> groups;
  for (StorageId id = 0; id < program.storages.size(); ++id) {
    const Storage& storage = program.storages[id];
    const TensorType& type = program.types[storage.type].type;
    if (storage.memory != Memory::GM || storage.first_use == kNone || type.rank < 2 ||
        type.format != Format::ND || !type.is_contiguous())
      continue;
    // A library's vector kernels choose other instructions for another layout.
    if (traffic[id].is_in_library && !traffic[id].is_only_cube) continue;
    const bool in_library = subject.is_library(storage.first_use);
    const auto join = [&](bool is_for_nz) {
      Group& group = groups[{is_for_nz, storage.type,
                             in_library ? 0 : program.instructions[storage.first_use].site,
                             in_library ? subject.op_of(storage.first_use) : 0}];
      group.storages.insert(id);
      group.first_use = std::min(group.first_use, storage.first_use);
      group.bytes += traffic[id].bytes;
    };
    if (aligned_pitch(type, subject.chip) != type.last_dim()) join(false);
    if (traffic[id].is_only_packed) join(true);
  }

  for (const auto& entry : groups) {
    const Group& group = entry.second;
    const TensorType& type = program.types[std::get<1>(entry.first)].type;
    const std::size_t count = group.storages.size();
    const std::string what =
        concat(count == 1 ? "the GM tensor " : concat("the ", count, " GM tensors "),
               shape_text(type), " of ", type.dtype);
    Change change{.site = program.instructions[group.first_use].site,
                  .op = subject.op_of(group.first_use),
                  .weight = group.bytes};
    if (std::get<0>(entry.first)) {
      change.kind = "nz";
      change.text = concat("Store ", what, " that this reads as NZ, so that no load converts it");
      change.apply = [&subject, group, type] { return as_nz(subject, group, type); };
    } else {
      const std::int64_t pitch = aligned_pitch(type, subject.chip);
      change.kind = "align";
      change.text =
          concat("Align the rows of ", what, ": make them ", pitch, " elements (",
                 pitch * bits_of(type.dtype) / 8, " B) wide, and use the first ", type.last_dim());
      change.apply = [&subject, group, type, pitch] {
        return with_pitch(subject, group, type, pitch);
      };
    }
    changes.push_back(std::move(change));
  }
}

}  // namespace tilecast
