// All of a Matmul object that needs no template. It turns the calls into requests, which a cube
// core carries out itself, and a vector core sends.
#pragma once

#include "messages.h"

namespace tilecast::mm {

class Object {
 public:
  explicit Object(const Setup& setup) : setup_(&setup) {}
  ~Object() {
    if (kIsCube && has_tiling_ && runtime->core) cube_core().drain();
  }

  void Init(const TCubeTiling* tiling, AscendC::TPipe* /*pipe*/ = nullptr) {
    TCubeTiling& t = product_.tiling;
    const TCubeTiling& constants = setup_->constants;
    if (!tiling && constants.singleCoreM < 0) return;
    t = tiling ? *tiling : TCubeTiling{};
#define TILECAST_FIELD(name) \
  if (constants.name >= 0) t.name = constants.name;
    TILECAST_CUBE_TILING_FIELDS(TILECAST_FIELD)
#undef TILECAST_FIELD
    if (!tiling) t.M = t.singleCoreM, t.N = t.singleCoreN, t.Ka = t.Kb = t.singleCoreK;
    if (setup_->config.scheduleType == ScheduleType::OUTER_PRODUCT &&
        setup_->config.iterateOrder != IterateOrder::UNDEF)
      t.iterateOrder = setup_->config.iterateOrder == IterateOrder::ORDER_N;
    has_tiling_ = true;
    has_unchecked_tiling_ = tiling != nullptr;
    is_walking_ = false;
  }

  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int ka, int kb, int c_columns = 0) {
    TCubeTiling& t = product_.tiling;
    t.M = m, t.N = n, t.Ka = ka, t.Kb = kb;
    c_columns_ = c_columns;
    has_own_shape_ = true;
  }
  void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) {
    TCubeTiling& t = product_.tiling;
    if (m != -1) t.singleCoreM = m;
    if (n != -1) t.singleCoreN = n;
    if (k != -1) t.singleCoreK = k;
    is_walking_ = false;
  }
  void DisableBias() { bias_ = {}; }
  void ClearBias() { DisableBias(); }
  void SetQuantScalar(uint64_t scale) {
    product_.scale = scale;
    product_.has_scale = true;
    scales_ = {};
  }
  void SetHF32(bool is_on = false, int32_t rounding = 0) {
    if (is_on && rounding != 0) unsupported("SetHF32 with transMode 1");
    product_.hf32 = is_on;
  }
  void SetUserDefInfo(uint64_t info) { product_.user_info = info; }
  void SetSelfDefineData(uint64_t data) { product_.user_data = data; }
  void SetSubBlockIdx(uint8_t index) { sub_block_ = index; }
  uint8_t GetSubBlockIdx() const { return kIsCube ? sub_block_ : core().sub_block; }
  void SetBatchNum(int32_t a, int32_t b) { batches_a_ = a, batches_b_ = b; }
  void WaitIterateAll() {
    if (sends() && !expects_wait_ && client().replies_taken == client().replies_due)
      report(true,
             "WaitIterateAll would wait for ever: give IterateAll<false> true for its "
             "argument waitIterateAll");
    await_product();
  }
  void WaitIterateBatch() { await_product(); }
  void End() {
    is_walking_ = false;
    if (kIsCube) cube_core().drain();
  }

  // For REGIST_MATMUL_OBJ.
  const Setup* enrol(int number) {
    number_ = number;
    return setup_;
  }

 protected:
  struct Given {
    Start start;
    bool is_transposed = false;
  };

  void set(Given& operand, const Start& start, bool is_transposed) {
    operand = {start, is_transposed};
    is_walking_ = false;
  }

  void expect_wait(bool will_wait) { expects_wait_ = will_wait; }

  bool iterate(bool is_sync, bool adds_to_sums, const Start& own_sums = {}) {
    if (setup_->config.scheduleType == ScheduleType::OUTER_PRODUCT)
      unsupported("Iterate with ScheduleType::OUTER_PRODUCT; use IterateAll");
    if (is_for_both()) unsupported("Iterate where both A and B are shared; use IterateAll");
    if (!is_walking_) {
      begin();
      check_input_pitches();
      const TCubeTiling& t = product_.tiling;
      if (adds_to_sums && !own_sums.address && (t.singleCoreM > t.baseM || t.singleCoreN > t.baseN))
        report(false, "Iterate: with enPartialSum, the single-core shape must be one base block");
      is_streaming_ = !is_sync && sends() && memory_of(setup_->c.position) == abi::Memory::UB;
      if (is_streaming_) start_stream();
    }
    is_walking_ = walk_.next(product_.tiling, *setup_, block_);
    if (!is_walking_ || is_streaming_) return is_walking_;
    Request request = request_for(Task::Multiply);
    request.adds_to_sums = adds_to_sums;
    request.own_sums = own_sums;
    submit(request, false);
    return true;
  }

  void get_block(bool is_sync, const Start& target, uint8_t atomic, bool is_sequential) {
    const bool is_for_ub = target.memory == abi::Memory::UB;
    if (is_streaming_) {
      if (!is_for_ub) unsupported("GetTensorC into GM after an Iterate<false> for UB");
      const Start source = next_of_stream();
      return fetch(packed_c(source), packed_c(target), block_.rows, block_.columns);
    }
    if (block_.rows == 0) fault("GetTensorC: no block has been computed; call Iterate first");
    const Matrix place =
        is_sequential ? packed_c(target) : whole_c(target).from(block_.row, block_.column);
    check_pitch("C", place, block_.rows, block_.columns);
    Request request = request_for(Task::Store, atomic);
    request.target = is_for_ub ? packed_c(stage_c()) : place;
    submit(request, is_sync || is_for_ub);
    if (is_for_ub) fetch(request.target, place, block_.rows, block_.columns);
  }

  // The next block that an Iterate<false> has left in the workspace.
  Start next_of_stream() {
    if (!is_streaming_) fault("GetTensorC: this form needs Iterate<false> first, and C in VECIN");
    if (!stream_walk_.next(product_.tiling, *setup_, block_))
      fault("GetTensorC: all %ld blocks have been taken", stream_taken_);
    client().await(stream_reply_ + ++stream_taken_);
    const TCubeTiling& t = product_.tiling;
    return workspace_.plus((stream_taken_ - 1) * t.baseM * t.baseN);
  }

  void iterate_all(bool is_sync, bool will_wait, const Start& target, uint8_t atomic,
                   bool is_sequential) {
    begin();
    const TCubeTiling& t = product_.tiling;
    block_ = {0, 0, 0, t.singleCoreM, t.singleCoreN, t.singleCoreK};
    if (is_sequential && (t.singleCoreM > t.baseM || t.singleCoreN > t.baseN))
      unsupported("IterateAll with enSequentialWrite, for more than one base block");
    const Matrix place = is_sequential ? packed_c(target) : whole_c(target);
    check_input_pitches();
    check_pitch("C", place, block_.rows, block_.columns);
    expect_wait(is_sync || will_wait);
    write_whole(place, atomic, is_sync, will_wait);
  }

  struct Batches {
    std::int64_t a, b, rounds = 1;
    std::int64_t a_stride = 0, b_stride = 0;
    bool adds_to_sums = false;
    uint8_t atomic = 0;
  };

  void iterate_batches(bool is_sync, bool will_wait, const Start& target, const Batches& batches) {
    const TCubeTiling& t = product_.tiling;
    const std::int64_t count = most(batches.a, batches.b);
    if (batches.a <= 0 || batches.b <= 0 || count % batches.a != 0 || count % batches.b != 0)
      fault(
          "IterateBatch: batchA is %ld and batchB is %ld, but one must be a multiple of the other",
          batches.a, batches.b);
    if (batches.adds_to_sums) unsupported("IterateBatch with enPartialSum");
    if (setup_->c.layout != LayoutMode::NORMAL &&
        t.CLayoutInfoG < most(t.ALayoutInfoG, t.BLayoutInfoG))
      unsupported("IterateBatch that sums along G");
    if (a_.start.memory == abi::Memory::UB || b_.start.memory == abi::Memory::UB ||
        bias_.memory == abi::Memory::UB)
      unsupported("IterateBatch with an input in UB");
    begin();
    block_ = {0, 0, 0, t.singleCoreM, t.singleCoreN, t.singleCoreK};
    const Product first = product_;
    const Stack a{setup_->a.layout, t.ALayoutInfoB,
                  t.ALayoutInfoS,   t.ALayoutInfoN * t.ALayoutInfoG,
                  t.ALayoutInfoD,   batches.a_stride};
    const Stack b{setup_->b.layout, t.BLayoutInfoB,
                  t.BLayoutInfoS,   t.BLayoutInfoN * t.BLayoutInfoG,
                  t.BLayoutInfoD,   batches.b_stride};
    const Stack c{target.memory == abi::Memory::GM ? setup_->c.layout : LayoutMode::NORMAL,
                  t.CLayoutInfoB, t.CLayoutInfoS1, t.CLayoutInfoN * t.CLayoutInfoG,
                  t.CLayoutInfoS2};
    if (c.layout != setup_->c.layout && setup_->c.layout < LayoutMode::BNGS1S2)
      unsupported("IterateBatch into UB in the layouts BSNGD and SBNGD");
    const auto pick = [&](const Stack& stack, const Operand& operand, std::int64_t outer,
                          std::int64_t index) {
      return operand.rows_are_k ? stack.at(operand.stored, t.singleCoreK, outer, index)
                                : stack.at(operand.stored, outer, t.singleCoreK, index);
    };
    const Matrix c_like = packed_c(target);
    const std::int64_t c_columns = c_like.fractal_columns == 0 ? c_like.pitch : t.singleCoreN;
    batch_elements_ = count * t.singleCoreM * c_columns;
    stream_taken_ = 0;
    stream_reply_ = sends() ? client().replies_due : 0;
    for (std::int64_t i = 0; i < batches.rounds * count; ++i) {
      product_.a.stored = pick(a, first.a, t.singleCoreM, i / (count / batches.a));
      product_.b.stored = pick(b, first.b, t.singleCoreN, i / (count / batches.b));
      if (first.bias.address && setup_->config.isBiasBatch)
        product_.bias = first.bias.plus(i * t.singleCoreN);
      const bool ends_round = (i + 1) % count == 0;
      write_whole(c.at(c_like, t.singleCoreM, c_columns, i), batches.atomic,
                  is_sync && i + 1 == batches.rounds * count, will_wait && ends_round);
    }
    batch_rounds_ = batches.rounds;
  }

  // The next round that IterateNBatch<false> has left in the workspace.
  Start next_round() {
    if (stream_taken_ >= batch_rounds_)
      fault("GetBatchTensorC: all %ld results of IterateNBatch have been taken", batch_rounds_);
    if (sends()) client().await(least(stream_reply_ + stream_taken_ + 1, client().replies_due));
    return workspace_.plus(stream_taken_++ * batch_elements_);
  }
  void get_round(const Start& target) {
    if (setup_->c.layout < LayoutMode::BNGS1S2)
      unsupported("GetBatchTensorC into UB in the layouts BSNGD and SBNGD");
    fetch({next_round(), batch_elements_}, {target, batch_elements_}, 1, batch_elements_);
  }

  const Start& workspace() const {
    if (!workspace_.address) fault("Matmul: this needs a workspace; call SetWorkspace first");
    return workspace_;
  }

  Given a_, b_;
  Start bias_, scales_, indices_, workspace_;
  std::int64_t batches_a_ = 1;
  std::int64_t batches_b_ = 1;

 private:
  // The matrices of a batch.
  struct Stack {
    LayoutMode layout;
    std::int64_t batches, length, heads, head_size, stride = 0;

    [[nodiscard]] Matrix at(const Matrix& first, std::int64_t rows, std::int64_t columns,
                            std::int64_t index) const {
      if (layout == LayoutMode::BSNGD || layout == LayoutMode::SBNGD) {
        if (heads <= 0)
          fault("IterateBatch: the tiling has no layout; call SetALayout on the host");
        const bool is_by_batch = layout == LayoutMode::BSNGD;
        const std::int64_t pitch = heads * head_size * (is_by_batch ? 1 : batches);
        const std::int64_t offset =
            is_by_batch ? (index / heads * length * pitch) + (index % heads * head_size)
                        : index * head_size;
        return {first.start.plus(stride != 0 ? index * stride : offset), pitch};
      }
      const bool is_nz = first.fractal_columns != 0;
      if (is_nz)
        rows = round_up(rows, kFractalRows), columns = round_up(columns, first.fractal_columns);
      return {first.start.plus(index * (stride != 0 ? stride : rows * columns)),
              is_nz ? rows : columns, first.fractal_columns};
    }
  };
  struct Versions {
    std::uint64_t last = 0;
  };

  static bool sends() { return !kIsCube && client().is_connected; }
  bool is_for_both() const { return sends() && setup_->a.is_shared && setup_->b.is_shared; }

  Request request_for(Task task, uint8_t atomic = 0) const {
    if (atomic > 3) fault("Matmul: enAtomic is %d, but must be from 0 to 3", atomic);
    Request request;
    request.task = task;
    request.object = number_;
    request.atomic = static_cast<abi::Atomic>(atomic);
    request.product = product_;
    request.block = block_;
    return request;
  }

  // With ASCENDC_CUBE_ONLY, and for MatmulImpl, a mixed kernel's vector cores pass over the work.
  void submit(Request& request, bool waits, bool will_wait = false) {
    if constexpr (kIsCube) {
      cube_core().run(*setup_, request, [] {});
    } else if (sends()) {
      request.wants_reply = waits || will_wait;
      product_reply_ = client().send(request, request.wants_reply);
      if (waits) await_product();
    } else if (core().kind == abi::KernelKind::Vector) {
      fault("Matmul needs a cube core, but the kernel is launched on vector cores only");
    } else if (needs_server_) {
      fault("Matmul: a vector core must call REGIST_MATMUL_OBJ first, and stay in its scope");
    }
  }
  void await_product() const {
    if (sends()) client().await(product_reply_);
  }

  void write_whole(const Matrix& place, uint8_t atomic, bool waits, bool will_wait) {
    const bool is_for_ub = place.start.memory == abi::Memory::UB;
    if (is_for_ub && is_for_both()) unsupported("a result in UB where both A and B are shared");
    if (setup_->config.isPartialOutput) unsupported("isPartialOutput without Iterate");
    Request request = request_for(Task::Whole, atomic);
    request.is_for_both = is_for_both();
    request.target = is_for_ub ? packed_c(stage_c()) : place;
    submit(request, waits || is_for_ub, will_wait);
    if (is_for_ub) fetch(request.target, place, block_.rows, block_.columns);
  }

  void start_stream() {
    Request request = request_for(Task::Stream);
    request.target = whole_c(workspace());
    std::int64_t blocks = 0;
    for (Walk walk; walk.next(product_.tiling, *setup_, block_);) ++blocks;
    stream_reply_ = client().send(request, blocks) - blocks;
    stream_walk_ = {};
    stream_taken_ = 0;
  }

  Matrix whole_c(const Start& start) const {
    const TCubeTiling& t = product_.tiling;
    const bool is_local = start.memory != abi::Memory::GM;
    if (start.memory == abi::Memory::L1) unsupported("a Matmul whose result goes to L1");
    if (setup_->c.format == CubeFormat::NZ) {
      const std::int64_t columns = most(kFractalRows, block_elements(start.dtype));
      return {start, is_local ? t.singleCoreM : t.M,
              setup_->config.isEnableChannelSplit ? block_elements(start.dtype) : columns};
    }
    const std::int64_t columns = c_columns_ > 0 ? c_columns_ : is_local ? t.singleCoreN : t.N;
    return {start, round_up(columns, aligns_rows() ? block_elements(start.dtype) : 1)};
  }
  Matrix packed_c(const Start& start) const {
    return packed(whole_c(start), start, block_, aligns_rows());
  }
  bool aligns_rows() const { return setup_->c.format == CubeFormat::ND_ALIGN; }

  // The last copy out of it must have ended before the cube core writes there again.
  Start stage_c() const {
    if (!sends())
      fault("Matmul: a result reaches UB only in a mixed kernel, without ASCENDC_CUBE_ONLY");
    order(PIPE_MTE2, PIPE_S);
    return stage_for(Staged::C, setup_->c.dtype);
  }

  // A result's way from GM into UB.
  void fetch(const Matrix& source, const Matrix& target, std::int64_t rows,
             std::int64_t columns) const {
    const auto plain = [&](const Matrix& matrix) {
      const std::int64_t width = matrix.fractal_columns;
      if (width != 0)
        return matrix.start.view(
            {{ceil_div(columns, width), matrix.pitch * width}, {rows * width, 1}});
      const bool are_dense = source.pitch == columns && target.pitch == columns;
      return are_dense ? matrix.start.dense(rows * columns) : matrix.view(rows, columns);
    };
    order(PIPE_V, PIPE_MTE2);
    order(PIPE_MTE3, PIPE_MTE2);
    load(plain(source), plain(target));
    order(PIPE_MTE2, PIPE_V);
  }

  // Where the cube core finds an input.
  static Start within_reach(const Start& start, Staged what, std::int64_t elements) {
    if (start.memory != abi::Memory::UB) return start;
    if (!sends())
      fault("Matmul: an input comes from UB only in a mixed kernel, without ASCENDC_CUBE_ONLY");
    client().await_all_work();
    const Start staged = stage_for(what, start.dtype);
    order(PIPE_V, PIPE_MTE3);
    order(PIPE_MTE2, PIPE_MTE3);
    load(start.dense(elements), staged.dense(elements));
    order(PIPE_MTE3, PIPE_S);
    return staged;
  }

  Operand operand_for(const Given& given, const Setup::Side& side, Staged what, bool rows_are_k,
                      std::int64_t whole_outer, std::int64_t whole_k, std::int64_t outer,
                      std::uint64_t version) const {
    if (!given.start.address) fault("Matmul: call SetTensorA and SetTensorB first");
    // The manual forbids it for every type, but its sample matmul_high_performance does so with
    // half.
    if (given.is_transposed && !side.may_be_transposed && bits_of(side.dtype) != 16)
      report(false,
             "Matmul: %s is given as transposed, but its MatmulType has ISTRANS false. A "
             "board may then give wrong values",
             what == Staged::A ? "A" : "B");
    const std::int64_t k = product_.tiling.singleCoreK;
    if (given.start.memory != abi::Memory::GM && !has_own_shape_) whole_outer = outer, whole_k = k;
    Matrix stored{given.start, rows_are_k ? whole_outer : whole_k};
    const std::int64_t rows = rows_are_k ? k : outer;
    const std::int64_t columns = rows_are_k ? outer : k;
    std::int64_t elements = ((rows - 1) * stored.pitch) + columns;
    if (side.format == CubeFormat::NZ) {
      stored.pitch = round_up(rows_are_k ? whole_k : whole_outer, kFractalRows);
      stored.fractal_columns = block_elements(given.start.dtype);
      elements = stored.pitch * round_up(columns, stored.fractal_columns);
    } else if (given.start.memory == abi::Memory::L1) {
      unsupported("a Matmul input in L1 that is not in NZ");
    }
    stored.start = within_reach(given.start, what, elements);
    // What both vector cores share has the same version for both.
    return {stored, rows_are_k, (version * 2) + (side.is_shared ? 0 : core().sub_block)};
  }

  void begin() {
    const TCubeTiling& t = product_.tiling;
    if (!has_tiling_) fault("Matmul: it has no tiling; give one to REGIST_MATMUL_OBJ or Init");
    if (t.baseM <= 0 || t.baseN <= 0 || t.baseK <= 0)
      fault("Matmul: the base block is %d by %d by %d, but each must be above 0", t.baseM, t.baseN,
            t.baseK);
    if (t.singleCoreM <= 0 || t.singleCoreN <= 0 || t.singleCoreK <= 0)
      fault("Matmul: the single-core shape is %d by %d by %d, but each must be above 0",
            t.singleCoreM, t.singleCoreN, t.singleCoreK);
    check_setup();
    require_room_in_l0(t, bits_of(setup_->a.dtype));
    const std::uint64_t version = ++core_local<Versions>().last;
    product_.a =
        operand_for(a_, setup_->a, Staged::A, a_.is_transposed, t.M, t.Ka, t.singleCoreM, version);
    product_.b =
        operand_for(b_, setup_->b, Staged::B, !b_.is_transposed, t.N, t.Kb, t.singleCoreN, version);
    product_.bias =
        setup_->config.enableSetBias ? within_reach(bias_, Staged::Bias, t.singleCoreN) : Start{};
    product_.scales = within_reach(scales_, Staged::Scales, t.singleCoreN);
    if (setup_->b.is_sparse) {
      if (!indices_.address) fault("Matmul: B is sparse; call SetSparseIndex first");
      if (!b_.is_transposed || setup_->b.format != CubeFormat::ND ||
          b_.start.memory != abi::Memory::GM || indices_.memory != abi::Memory::GM)
        unsupported("a sparse B that is not transposed, in ND and in GM");
      product_.indices = {indices_, round_up(t.N, kFractalRows), kIndexFractalBytes};
      product_.b.stored.pitch = kept_of(product_, t.Kb);
    }
    product_.sum_dtype = bits_of(setup_->a.dtype) <= 8 ? abi::DType::INT32 : abi::DType::FP32;
    walk_ = {};
    is_walking_ = is_streaming_ = false;
    if (has_unchecked_tiling_) check_tiling(*setup_, product_);
    has_unchecked_tiling_ = false;
    if (product_.bias.address && t.isBias == 0)
      report(false,
             "Matmul: SetBias needs a tiling whose isBias is 1; call EnableBias on the host");
  }

  void check_input_pitches() const {
    const TCubeTiling& t = product_.tiling;
    const auto check = [&](const char* name, const Operand& operand, std::int64_t outer) {
      check_pitch(name, operand.stored, operand.rows_are_k ? t.singleCoreK : outer,
                  operand.rows_are_k ? outer : t.singleCoreK);
    };
    if (!setup_->copy_a) check("A", product_.a, t.singleCoreM);
    if (!setup_->copy_b && !setup_->b.is_sparse) check("B", product_.b, t.singleCoreN);
  }

  // Refuses what would change the results, and tells of what would change only the time.
  void check_setup() {
    if (is_checked_) return;
    is_checked_ = true;
    const Setup& s = *setup_;
    const MatmulConfig& config = s.config;
    for (const CubeFormat format : {s.a.format, s.b.format, s.c.format}) {
      if (format != CubeFormat::ND && format != CubeFormat::NZ && format != CubeFormat::ND_ALIGN &&
          format != CubeFormat::VECTOR)
        unsupported("a Matmul in the formats ZN, ZZ, NN and SCALAR");
    }
    if (s.a.dtype != s.b.dtype) unsupported("a Matmul whose A and B have different types");
    if (s.copy_out) unsupported("a Matmul callback that stores C");
    if ((s.copy_a || s.copy_b) && s.loads_panels()) unsupported("Matmul callbacks with MDL");
    if (config.intraBlockPartSum || config.isCO1Shared || config.enableRelu)
      unsupported("intraBlockPartSum, isCO1Shared and enableRelu, which A2 and A3 lack");
    if (config.enableMixDualMaster && sends())
      unsupported("enableMixDualMaster without ASCENDC_CUBE_ONLY");
    if (config.bmmOutMode != BatchOutMode::SINGLE_BATCH) unsupported("bmmOutMode");
    const auto tell = [](bool is_on, const char* name) {
      if (!is_on) return;
      finding("not-timed", false, "Matmul is timed as if it had no %s; its results are the same",
              name);
    };
    tell(config.doMTE2Preload != 0, "doMTE2Preload");
    tell(config.enableKdimReorderLoad, "enableKdimReorderLoad");
    tell(config.scheduleType == ScheduleType::OUTER_PRODUCT, "ScheduleType::OUTER_PRODUCT");
    tell(config.doBasicBlock || config.doSpecialBasicBlock, "BasicBlock template");
    tell(s.policy == Policy::NBuffer33, "NBuffer33MatmulPolicy");
  }

 protected:
  bool needs_server_ = false;

 private:
  const Setup* setup_;
  Product product_;
  Walk walk_, stream_walk_;
  Block block_;
  std::int64_t c_columns_ = 0;
  std::int64_t product_reply_ = 0;
  std::int64_t stream_reply_ = 0;  // the one before the stream's first
  std::int64_t stream_taken_ = 0;
  std::int64_t batch_elements_ = 0;
  std::int64_t batch_rounds_ = 0;
  int number_ = 0;
  uint8_t sub_block_ = 0;
  bool has_tiling_ = false;
  bool has_unchecked_tiling_ = false;
  bool expects_wait_ = true;
  bool has_own_shape_ = false;
  bool is_checked_ = false;
  bool is_walking_ = false;
  bool is_streaming_ = false;
};

// What REGIST_MATMUL_OBJ leaves in its scope. On a mixed kernel's cube core it serves the vector
// cores, until theirs have ended.
class Registration {
 public:
  static constexpr int kMostObjects = 4;

  template <typename... Objects>
  Registration(bool has_server, const void* /*pipe*/, const void* /*workspace*/,
               Objects&&... objects_and_tilings) {
    static_assert(sizeof...(Objects) <= 2 * kMostObjects, "a kernel has at most 4 Matmul objects");
    add(objects_and_tilings...);
    is_connected_ = has_server && core().kind >= abi::KernelKind::MixedOneToOne;
    if (!is_connected_) return;
    if constexpr (kIsCube) {
      serve(setups_);
    } else {
      client().is_connected = true;
      offer_to_cube = send_copy;
    }
  }
  Registration(const Registration&) = delete;
  ~Registration() {
    if (!kIsCube && is_connected_) client().quit();
  }
  [[nodiscard]] bool has_served() const { return kIsCube && is_connected_; }

 private:
  void add() {}
  void add(Object& object) { add(object, nullptr); }
  template <typename... Rest>
  void add(Object& object, const TCubeTiling* tiling, Rest&... rest) {
    setups_[count_] = object.enrol(count_);
    ++count_;
    object.Init(tiling);
    add(rest...);
  }

  const Setup* setups_[kMostObjects] = {};
  int count_ = 0;
  bool is_connected_ = false;
};

}  // namespace tilecast::mm
