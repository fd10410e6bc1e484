// Operand rules, core rules and chip files.
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "isa/rules.h"
#include "tests/cpp/script.h"

namespace tilecast::testing {
namespace {

using namespace memory_names;
using namespace dtype_names;
namespace fs = std::filesystem;

Form vector_op(std::string_view name, const TensorType& x, const TensorType* y,
               const Attributes& attributes = {}) {
  const TensorType out{.memory = UB};
  return vector_form(find_opcode(name), {.x = &x, .y = y, .out = &out}, attributes);
}

Form matmul(const TensorType& x, const TensorType& y) {
  const TensorType out{.memory = L0C};
  return matmul_form(find_opcode("mmad"), {.x = &x, .y = &y, .out = &out}, {});
}

Form transfer(const TensorType& source, const TensorType& target) {
  return transfer_form({.x = &source, .out = &target}, {});
}

class ChipFolder {
 public:
  ChipFolder() {
    fs::create_directories(path_ / "shipped");
    fs::copy(TILECAST_SOURCE_DIR "/chips/rules", path_ / "shipped/rules");
    fs::copy_file(TILECAST_SOURCE_DIR "/tests/toy_chip.json", path_ / "shipped/AscendToy.json");
  }
  ChipFolder(const ChipFolder&) = delete;
  ChipFolder& operator=(const ChipFolder&) = delete;
  ~ChipFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] ChipSpec load(const std::string& text) const {
    std::ofstream(path_ / "mine.json") << text;
    return load_chip({.file = path_ / "mine.json", .shipped_dir = path_ / "shipped"});
  }

 private:
  fs::path path_ = fs::temp_directory_path() / concat("tilecast-", std::random_device()());
};

TEST_CASE("the opcode table has 63 distinct instructions") {
  std::set<std::string_view> names;
  std::set<std::string_view> report_names;
  for (const Opcode& opcode : opcode_table()) {
    names.insert(opcode.name);
    report_names.insert(opcode.report_name);
  }
  CHECK(names.size() == opcode_table().size());
  CHECK(report_names.size() == opcode_table().size());
}

TEST_CASE("names parse in any case and in NumPy's spelling") {
  CHECK(parse_dtype("float16") == FP16);
  CHECK(parse_dtype("DT_BF16") == BF16);
  CHECK(parse_memory("l0a") == L0A);
  CHECK(parse_pipe("pipe_mte2") == Pipe::MTE2);
  check_fails(ErrorKind::Usage, "FP16, BF16", [] { parse_dtype("fp64"); });
  check_fails(ErrorKind::Usage, "unknown format", [] { parse_format(""); });
}

TEST_CASE("the cube's buffers pad to fractals and the others do not") {
  CHECK(footprint_bytes(type_of(UB, {17, 17})) == 17 * 17 * 2);
  CHECK(footprint_bytes(type_of(UB, {3}, INT4)) == 2);
  CHECK(footprint_bytes(type_of(L0A, {17, 17})) == 32 * 32 * 2);
  CHECK(footprint_bytes(type_of(L0A, {1, 33}, INT8)) == 16 * 64);
  CHECK(footprint_bytes(type_of(L0B, {33, 1}, INT8)) == 64 * 16);
  CHECK(footprint_bytes(type_of(L0C, {1, 1}, FP32)) == 16 * 16 * 4);
  CHECK(footprint_bytes(type_of(L1, {1, 16}, FP16, Format::NZ)) == 16 * 16 * 2);
  check_fails(ErrorKind::Usage, "1099511627776", [] { type_of(GM, {1 << 20, 1 << 21}); });
}

TEST_CASE("two inputs broadcast as in NumPy, or by row") {
  const auto shape_of_sum = [](const TensorType& x, const TensorType& y) {
    return shape_text(vector_op("vadd", x, &y).result);
  };
  CHECK(shape_of_sum(type_of(UB, {4, 1}), type_of(UB, {8})) == "[4, 8]");
  CHECK(shape_of_sum(type_of(UB, {4, 8}), type_of(UB, {4})) == "[4, 8]");
  CHECK(shape_of_sum(type_of(UB, {4, 64}), type_of(UB, {4, 16})) == "[4, 64]");
  check_fails(ErrorKind::Usage, "x is [4, 8] and y is [5]",
              [&] { shape_of_sum(type_of(UB, {4, 8}), type_of(UB, {5})); });
}

TEST_CASE("a reduction counts its input and lines up with rows, even of a square") {
  const TensorType square = type_of(UB, {8, 8});
  const Form reduced = vector_op("vcmax", square, nullptr, {.count = 8});
  CHECK(reduced.ops == 64);
  CHECK(shape_text(reduced.result) == "[8]");
  const TensorType y = vector_op("vsub", square, &reduced.result).operands[1].type;
  CHECK(y.strides[0] == 1);
  CHECK(y.strides[1] == 0);
  check_fails(ErrorKind::ZeroDivision, "reduce_num", [&] { vector_op("vcmax", square, nullptr); });
}

TEST_CASE("mmad reads matrices and fractals, and checks K") {
  CHECK(matmul(type_of(L0A, {32, 48}), type_of(L0B, {48, 16})).ops == 32 * 48 * 16);
  const Form fractals = matmul(type_of(L0A, {2, 3, 16, 16}), type_of(L0B, {3, 4, 16, 16}));
  CHECK(shape_text(fractals.result) == "[32, 64]");
  CHECK(fractals.matmul.k == 48);
  check_fails(ErrorKind::Usage, "x is [32, 48] (K = 48) but y is [32, 16]",
              [] { matmul(type_of(L0A, {32, 48}), type_of(L0B, {32, 16})); });
  check_fails(ErrorKind::Usage, "must be in L0A",
              [] { matmul(type_of(L1, {16, 16}), type_of(L0B, {16, 16})); });
  check_fails(ErrorKind::Usage, "FP16/INT8",
              [] { matmul(type_of(L0A, {16, 16}), type_of(L0B, {16, 16}, INT8)); });
}

TEST_CASE("a transfer moves its source, and casts only out of L0C") {
  CHECK(transfer(type_of(GM, {10}), type_of(UB, {100})).size_bytes == 20);
  CHECK(transfer(type_of(L0C, {16, 16}, FP32), type_of(GM, {16, 16})).size_bytes == 512);
  CHECK(transfer(type_of(GM, {16, 16}), type_of(L1, {16, 16}, FP16, Format::NZ)).converts_format);
  check_fails(ErrorKind::Usage, "holds 5 elements",
              [] { transfer(type_of(GM, {10}), type_of(UB, {5})); });
  check_fails(ErrorKind::Usage, "use vconv",
              [] { transfer(type_of(GM, {8}, FP32), type_of(UB, {8})); });
  check_fails(ErrorKind::Usage, "cannot turn format ND into NZ",
              [] { transfer(type_of(GM, {16, 16}), type_of(UB, {16, 16}, FP16, Format::NZ)); });
}

TEST_CASE("the chip limits paths and cores") {
  Script s;
  check_fails(ErrorKind::Usage, "L1 can go to GM, L0A, L0B, FB, BT",
              [&] { s.load(s.tensor(L0C, {16}), s.filled(L1, {16})); });
  check_fails(ErrorKind::Usage, "aiv0 to aiv3", [&] { s.on_core("aiv4"); });
  s.on_core("aic1");
  check_fails(ErrorKind::Usage, "needs a vector core",
              [&] { s.unary("vabs", s.filled(UB, {16}), s.tensor(UB, {16})); });
}

TEST_CASE("a chip file inherits what it does not give") {
  const ChipSpec chip = ChipFolder().load(
      "\xEF\xBB\xBF{\"format_version\": 1, \"inherits\": \"toy\",\r\n\"Cores\": {\"FREQ_MHZ\": "
      "500}}");
  CHECK(chip.name == "mine");
  CHECK(chip.freq_mhz == 500);
  CHECK(chip.cube_cores == 2);
  CHECK(chip.hbm_bytes_per_cycle() == 128);
}

TEST_CASE("a bad chip file is refused with its key and its limit") {
  const ChipFolder folder;
  const auto refuses = [&](const std::string& text, const std::string& part) {
    check_fails(ErrorKind::Chip, part, [&] { (void)folder.load(text); });
  };
  const std::string head = R"({"format_version": 1, "inherits": "toy", )";
  refuses("", "not valid JSON");
  refuses("[]", "one JSON object");
  refuses("{}", "format_version is missing");
  refuses(R"({"format_version": 2})", "reads version 1");
  refuses(R"({"format_version": 1})", "family is missing");
  refuses(R"({"format_version": 1, "inherits": "mine.json"})", "inherit from each other");
  refuses(R"({"format_version": 1, "inherits": "other"})", "AscendToy");
  refuses(std::string(100, '['), "nested over");
  refuses(head + R"("cores": {"freq_mhz": 0}})", "mine.json: cores.freq_mhz is 0 but must be");
  refuses(head + R"("cores": {"cube": 1.5}})", "a whole number");
  refuses(head + R"("cores": {"cube": "2"}})", "a number from 1");
  refuses(head + R"("cores": {"freq": 1}})", "unknown key cores.freq");
  refuses(head + R"("cores": {"cube": 1, "CUBE": 2}})", "appears twice");
  refuses(head + R"("cores": 3})", "an object");
  refuses(head + R"("memory": {"line_bytes": 96}})", "a power of two");
  refuses(head + R"("paths": {"gm_to_ub": {"cycles_by_bytes": [[2, 1], [1, 1]]}}})", "rising x");
}

}  // namespace
}  // namespace tilecast::testing
