#include "isa/program_bytes.h"

#include <cstring>
#include <type_traits>

namespace tilecast {
namespace {

// One walk over the fields serves both directions, so that they cannot disagree.
template <bool Reads>
class Archive {
 public:
  ByteSink write;
  std::string_view unread;

  template <typename... Values>
  void operator()(Values&... values) {
    (visit(values), ...);
  }

 private:
  template <typename Value>
  void raw(Value* values, std::size_t count) {
    const std::size_t size_bytes = count * sizeof(Value);
    if (size_bytes == 0) return;
    if constexpr (Reads) {
      require(size_bytes);
      std::memcpy(static_cast<void*>(values), unread.data(), size_bytes);
      unread.remove_prefix(size_bytes);
    } else {
      write({reinterpret_cast<const char*>(values), size_bytes});
    }
  }

  void require(std::size_t size_bytes) const {
    if (size_bytes > unread.size()) fail(ErrorKind::Usage, "the program's bytes are cut short");
  }

  template <typename Value>
  void visit(Value& value) {
    using Plain = std::remove_const_t<Value>;
    if constexpr (std::is_trivially_copyable_v<Plain>) {
      raw(&value, 1);
    } else if constexpr (requires { value.size() + value.max_size(); }) {
      visit_items(value);
    } else {
      visit_fields<Plain>(value);
    }
  }

  template <typename Container>
  void visit_items(Container& items) {
    using Item = typename Container::value_type;
    std::size_t count = items.size();
    visit(count);
    if constexpr (Reads) require(count);
    if constexpr (requires { items.bucket_count(); }) {
      auto known = items.begin();
      for (std::size_t i = 0; i < count; ++i) {
        std::pair<StorageId, std::int64_t> entry;
        if constexpr (!Reads) entry = *known++;
        (*this)(entry.first, entry.second);
        if constexpr (Reads) items.insert(entry);
      }
    } else {
      if constexpr (Reads) items.resize(count);
      if constexpr (std::is_trivially_copyable_v<Item> && requires { items.data(); }) {
        raw(items.data(), count);
      } else {
        for (auto& item : items) visit(item);
      }
    }
  }

  // Structured bindings stop compiling when a field is added, so none can be forgotten here.
  template <typename Plain, typename Value>
  void visit_fields(Value& value) {
    auto& each = *this;
    if constexpr (std::is_same_v<Plain, Site>) {
      auto& [file, line] = value;
      each(file, line);
    } else if constexpr (std::is_same_v<Plain, Span>) {
      auto& [name, begin, end] = value;
      each(name, begin, end);
    } else if constexpr (std::is_same_v<Plain, CoreInfo>) {
      auto& [name, kind, number, sides, is_used] = value;
      each(name, kind, number, sides, is_used);
    } else if constexpr (std::is_same_v<Plain, Finding>) {
      auto& [kind, site, problem, mend, error, subject] = value;
      each(kind, site, problem, mend, error, subject);
    } else if constexpr (std::is_same_v<Plain, Form>) {
      auto& [kind, pipe, side, is_empty, converts, is_laid_out, opcode, operands, attributes,
             result, result_id, matmul, route, size_bytes, ops, name] = value;
      std::string opcode_name(opcode ? opcode->name : "");
      each(kind, pipe, side, is_empty, converts, is_laid_out, opcode_name, operands, attributes,
           result, result_id, matmul, route, size_bytes, ops, name);
      if constexpr (Reads) opcode = opcode_name.empty() ? nullptr : &find_opcode(opcode_name);
    } else {
      auto& [instructions, refs, storages, types, forms, sites, cores, phases, op_count, tags,
             scopes, dumps, addresses, initial_tags, queues, findings, cuts, turns] = value;
      each(instructions, refs, storages, types, forms, sites, cores, phases, op_count, tags, scopes,
           dumps, addresses, initial_tags, queues, findings, cuts, turns);
    }
  }
};

}  // namespace

void write_bytes(const Program& program, const ByteSink& sink) {
  Archive<false> archive;
  archive.write = sink;
  archive(program);
}

std::string to_bytes(const Program& program) {
  std::string bytes;
  write_bytes(program, [&](std::string_view part) { bytes += part; });
  return bytes;
}

Program program_from_bytes(std::string_view bytes) {
  Archive<true> archive;
  archive.unread = bytes;
  Program program;
  archive(program);
  return program;
}

}  // namespace tilecast
