// LoadData for convolutions. It reads an image as a matrix with one row for each place of the
// window. With a window of one pixel, it loads a plain matrix.
#pragma once

#include "fractals.h"

namespace AscendC {

inline constexpr int32_t PAD_SIZE = 4;  // left, right, top and bottom
enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

struct IsResetLoad3dConfig {
  bool isSetFMatrix = true;
  bool isSetPadding = true;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG{};

struct LoadDataRepeatParam {
  LoadDataRepeatParam() {}
  LoadDataRepeatParam(uint16_t stride, uint8_t repeats, uint8_t goes_across)
      : repeatStride(stride), repeatTime(repeats), repeatMode(goes_across) {}

  uint16_t repeatStride = 0;  // fractals
  uint8_t repeatTime = 1;
  uint8_t repeatMode = 0;
};

template <typename T>
struct LoadData3DParamsV2 {
  LoadData3DParamsV2() {}
  LoadData3DParamsV2(const uint8_t padding[PAD_SIZE], uint16_t height, uint16_t width,
                     uint16_t channels, uint16_t columns, uint16_t rows, uint16_t first_column,
                     uint16_t first_row, uint8_t stride_across, uint8_t stride_down,
                     uint8_t window_width, uint8_t window_height, uint8_t dilation_across,
                     uint8_t dilation_down, bool transposes, bool has_small_k, T pad_value,
                     bool is_wide = false, bool is_tall = false, bool takes_right_image = false)
      : padList{padding[0], padding[1], padding[2], padding[3]},
        l1H(height),
        l1W(width),
        channelSize(channels),
        kExtension(columns),
        mExtension(rows),
        kStartPt(first_column),
        mStartPt(first_row),
        strideW(stride_across),
        strideH(stride_down),
        filterW(window_width),
        filterH(window_height),
        dilationFilterW(dilation_across),
        dilationFilterH(dilation_down),
        enTranspose(transposes),
        enSmallK(has_small_k),
        padValue(pad_value),
        filterSizeW(is_wide),
        filterSizeH(is_tall),
        fMatrixCtrl(takes_right_image) {}

  uint8_t padList[PAD_SIZE] = {};
  uint16_t l1H = 0;
  uint16_t l1W = 0;
  uint16_t channelSize = 0;
  uint16_t kExtension = 0;
  uint16_t mExtension = 0;
  uint16_t kStartPt = 0;
  uint16_t mStartPt = 0;
  uint8_t strideW = 1;
  uint8_t strideH = 1;
  uint8_t filterW = 1;
  uint8_t filterH = 1;
  uint8_t dilationFilterW = 1;
  uint8_t dilationFilterH = 1;
  bool enTranspose = false;
  bool enSmallK = false;
  T padValue{};
  bool filterSizeW = false;
  bool filterSizeH = false;
  bool fMatrixCtrl = false;
};

struct LoadData3DParamsV2Pro {
  LoadData3DParamsV2Pro() {}
  LoadData3DParamsV2Pro(uint16_t channels, bool transposes, bool has_small_k, bool is_wide,
                        bool is_tall, bool takes_right_image, uint64_t part, uint64_t window)
      : channelSize(channels),
        enTranspose(transposes),
        enSmallK(has_small_k),
        filterSizeW(is_wide),
        filterSizeH(is_tall),
        fMatrixCtrl(takes_right_image),
        extConfig(part),
        filterConfig(window) {}

  uint16_t channelSize = 0;
  bool enTranspose = false;
  bool enSmallK = false;
  bool filterSizeW = false;
  bool filterSizeH = false;
  bool fMatrixCtrl = false;
  uint64_t extConfig = 0;  // from the lowest 16 bits: columns, rows, first column, first row
  uint64_t filterConfig =
      0x010101010101;  // from the lowest byte: stride, size, dilation; W, then H
};

}  // namespace AscendC

namespace tilecast::cube {

struct ImageRegisters {
  struct Image {
    std::int64_t height = 0;
    std::int64_t width = 0;
    std::uint8_t left = 0, right = 0, top = 0, bottom = 0;
    bool is_set = false;
  };
  Image images[2];
  std::uint64_t padding_bits = 0;
  std::int64_t boundary_bytes = 0;
  AscendC::LoadDataRepeatParam repeat;
};

class ConvolutionLoad {
 public:
  ConvolutionLoad(const Start& target, const Start& source, const AscendC::LoadData3DParamsV2Pro& p)
      : target_(target),
        source_(source),
        p_(p),
        registers_(core_local<ImageRegisters>()),
        image_(registers_.images[p.fMatrixCtrl]),
        block_(block_of(source)) {}

  void run() const {
    require_l1_to_l0("LoadData for a convolution", target_, source_);
    if (!image_.is_set) fault("LoadData needs the image's size; call SetFmatrix first");
    if (p_.enSmallK || p_.filterSizeW || p_.filterSizeH)
      unsupported("LoadData with enSmallK, filterSizeW or filterSizeH");
    if (pixels() == 0 || p_.channelSize == 0 || taps() == 0 || extent(0) == 0 || extent(1) == 0)
      return;
    if (transposes() && block_ > kRows)
      fault("LoadData transposes, and loads L0B, only with elements of 16 or 32 bits");
    require_range("LoadData: strideW", window(kStride, kAcross), 1, 63);
    require_range("LoadData: strideH", window(kStride, kDown), 1, 63);
    if (extent(2) % block_ != 0)
      fault("LoadData: kStartPt is %d, but must be a multiple of %d", int(extent(2)), block_);
    for (std::int64_t turn = 0; turn < registers_.repeat.repeatTime; ++turn) run_repeat(turn);
  }

 private:
  enum Field { kStride = 0, kSize = 2, kDilation = 4 };
  enum Direction { kAcross, kDown };

  std::uint8_t window(Field field, Direction direction) const {
    return static_cast<std::uint8_t>(p_.filterConfig >> (8 * (int{field} + int{direction})));
  }
  std::int64_t extent(int index) const { return (p_.extConfig >> (16 * index)) & 0xFFFF; }
  std::int64_t pixels() const { return image_.height * image_.width; }
  std::int64_t taps() const { return window(kSize, kAcross) * window(kSize, kDown); }
  bool transposes() const { return p_.enTranspose || target_.memory == abi::Memory::L0B; }

  std::int64_t places(Direction direction) const {
    const std::int64_t padded = direction == kAcross ? image_.width + image_.left + image_.right
                                                     : image_.height + image_.top + image_.bottom;
    const std::int64_t reach = (window(kSize, direction) - 1) * window(kDilation, direction) + 1;
    return padded < reach ? 0 : (padded - reach) / window(kStride, direction) + 1;
  }

  // The last 4, 8, 16 or 32 channels are stored without padding, if they fill no block.
  std::int64_t narrow_channels() const {
    const std::int64_t rest = p_.channelSize % block_;
    return rest >= 4 && (rest & (rest - 1)) == 0 ? rest : 0;
  }
  std::int64_t wide_channels() const {
    return round_up(p_.channelSize - narrow_channels(), block_);
  }

  // Where one repeat goes, with the axes of the matrix before any transposition. Repeats that
  // transpose form one matrix; others follow one another.
  abi::View written(std::int64_t turn, std::int64_t rows, std::int64_t columns) const {
    const std::int64_t all_rows = round_up(extent(1), kRows);
    if (!transposes())
      return zz(target_.plus(turn * all_rows * round_up(extent(0), block_)), rows, columns,
                extent(0));
    const bool goes_across = registers_.repeat.repeatMode != 0;
    const std::int64_t repeats = registers_.repeat.repeatTime;
    const std::int64_t all_columns = round_up(extent(0), kRows);
    abi::View view;
    std::int64_t step = all_rows * all_columns;
    if (target_.memory == abi::Memory::L0B) {
      view = zn(target_, rows, columns, all_columns * (goes_across ? repeats : 1));
      if (goes_across) step = all_columns * block_;
    } else {
      const abi::View turned = zz(target_, columns, rows, all_rows * (goes_across ? 1 : repeats));
      view = target_.view({turned.axes[1], turned.axes[0]}, abi::Format::NZ);
      if (!goes_across) step = all_rows * kRows;
    }
    view.address = target_.plus(turn * step).address;
    return view;
  }

  void run_repeat(std::int64_t turn) const {
    const std::int64_t shift = turn * registers_.repeat.repeatStride;
    const bool goes_across = registers_.repeat.repeatMode != 0;
    const std::int64_t first_row = extent(3) + (goes_across ? 0 : shift * kRows);
    const std::int64_t first_column = extent(2) + (goes_across ? shift * block_ : 0);
    const std::int64_t all_places = places(kAcross) * places(kDown);
    const std::int64_t all_columns = taps() * (wide_channels() + narrow_channels());
    require_range("LoadData: the first row", first_row, 0, all_places - 1);
    require_range("LoadData: the first column", first_column, 0, all_columns - 1);
    const auto least = [](std::int64_t a, std::int64_t b) { return a < b ? a : b; };
    const std::int64_t rows = least(extent(1), all_places - first_row);
    const std::int64_t columns = round_up(least(extent(0), all_columns - first_column), block_);
    const abi::View out = written(turn, rows, columns);

    const bool is_matrix = taps() == 1 && all_places == pixels() &&
                           places(kAcross) == image_.width && image_.left + image_.top == 0;
    // Fractals that span several rows of the image are slower to gather.
    const bool is_streamed = image_.height == 1 || image_.width % kRows == 0;
    if (is_matrix && (is_streamed || target_.memory == abi::Memory::L0B)) {
      const bool is_exact = registers_.boundary_bytes == 0 && narrow_channels() == 0;
      const Start first = source_.plus(first_row * block_ + first_column * pixels());
      load(out, nz(first, rows, columns, block_, pixels() * block_),
           is_exact ? abi::Part::Both : abi::Part::TimeOnly);
      if (is_exact) return;
    } else {
      time_windows(out, first_row, first_column);
    }
    if (kIsCube && runtime->computes_values) gather(out, first_row, first_column);
  }

  void time_windows(const abi::View& out, std::int64_t first_row, std::int64_t first_column) const {
    if (target_.memory == abi::Memory::L0B)
      unsupported("LoadData of a convolution's windows into L0B");
    abi::Call windows = call("img2col", abi::Part::TimeOnly);
    const std::int64_t channels = wide_channels() + narrow_channels();
    windows.x = source_.view(
        {{image_.height, image_.width * channels}, {image_.width, channels}, {channels, 1}});
    windows.out = out;
    windows.options.count =
        static_cast<std::int64_t>(first_row | first_column << 16 | out.axes[0].count << 32 |
                                  std::uint64_t(out.axes[1].count) << 48);
    const std::uint8_t fields[] = {window(kSize, kDown),
                                   window(kSize, kAcross),
                                   window(kStride, kDown),
                                   window(kStride, kAcross),
                                   window(kDilation, kDown),
                                   window(kDilation, kAcross),
                                   image_.top,
                                   image_.bottom,
                                   image_.left,
                                   image_.right};
    std::memcpy(windows.options.window, fields, sizeof fields);
    run_on_cube(windows);
  }

  // The shared img2col knows neither narrow channels, nor the boundary, nor padding given as bits.
  void gather(const abi::View& out, std::int64_t first_row, std::int64_t first_column) const {
    const auto offset = [](const abi::Axis& axis, std::int64_t index) {
      return index / axis.inner * axis.stride + index % axis.inner * axis.inner_stride;
    };
    const std::int64_t bits = bits_of(source_.dtype);
    const std::int64_t across = places(kAcross);
    const std::uint8_t* l1 = memory_start(abi::Memory::L1);
    for (std::int64_t j = 0; j < out.axes[1].count; ++j) {
      const bool is_narrow = first_column + j >= taps() * wide_channels() && narrow_channels() != 0;
      const std::int64_t width = is_narrow ? narrow_channels() : block_;
      const std::int64_t group = (first_column + j) / (taps() * block_);
      const std::int64_t within = (first_column + j) % (taps() * block_);
      const std::int64_t tap = within / width;
      const std::int64_t down =
          tap / window(kSize, kAcross) * window(kDilation, kDown) - image_.top;
      const std::int64_t right =
          tap % window(kSize, kAcross) * window(kDilation, kAcross) - image_.left;
      for (std::int64_t i = 0; i < out.axes[0].count; ++i) {
        const std::int64_t y = (first_row + i) / across * window(kStride, kDown) + down;
        const std::int64_t x = (first_row + i) % across * window(kStride, kAcross) + right;
        std::uint64_t value = tap < taps() ? registers_.padding_bits : 0;
        if (tap < taps() && y >= 0 && y < image_.height && x >= 0 && x < image_.width) {
          const std::int64_t from =
              group * pixels() * block_ + (y * image_.width + x) * width + within % width;
          std::int64_t byte = source_.plus(from).address - l1;
          if (registers_.boundary_bytes != 0) byte %= registers_.boundary_bytes;
          std::memcpy(&value, l1 + byte, ceil_div(bits, 8));
          value >>= from * bits % 8;
        }
        const std::int64_t bit = (offset(out.axes[0], i) + offset(out.axes[1], j)) * bits;
        std::uint8_t* to = out.address + bit / 8;
        if (bits < 8) value = (*to & (0xF0 >> bit % 8)) | (value & 0xF) << bit % 8;
        std::memcpy(to, &value, ceil_div(bits, 8));
      }
    }
  }

  Start target_;
  Start source_;
  AscendC::LoadData3DParamsV2Pro p_;
  const ImageRegisters& registers_;
  const ImageRegisters::Image& image_;
  std::int32_t block_;
};

}  // namespace tilecast::cube

namespace AscendC {

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t padding[PAD_SIZE],
                       const FmatrixMode& mode) {
  tilecast::core_local<tilecast::cube::ImageRegisters>().images[static_cast<int>(mode)] = {
      height, width, padding[0], padding[1], padding[2], padding[3], true};
}
inline void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t padding[PAD_SIZE]) {
  SetFmatrix(height, width, padding, FmatrixMode::FMATRIX_LEFT);
}

template <typename T>
void SetLoadDataPaddingValue(const T value) {
  uint64_t& bits = tilecast::core_local<tilecast::cube::ImageRegisters>().padding_bits;
  bits = 0;
  std::memcpy(&bits, &value, sizeof value);
}
inline void SetLoadDataBoundary(uint32_t boundary_bytes) {
  tilecast::core_local<tilecast::cube::ImageRegisters>().boundary_bytes = boundary_bytes;
}
inline void SetLoadDataRepeat(const LoadDataRepeatParam& repeat) {
  tilecast::core_local<tilecast::cube::ImageRegisters>().repeat = repeat;
}

template <typename T>
void LoadData(const LocalTensor<T>& target, const LocalTensor<T>& source,
              const LoadData3DParamsV2Pro& params) {
  tilecast::cube::ConvolutionLoad(target.start(), source.start(), params).run();
}

template <typename T, const IsResetLoad3dConfig& Config = IS_RESER_LOAD3D_DEFAULT_CONFIG,
          typename U = typename LocalTensor<T>::PrimType>
void LoadData(const LocalTensor<T>& target, const LocalTensor<T>& source,
              const LoadData3DParamsV2<U>& p) {
  if (Config.isSetFMatrix)
    SetFmatrix(p.l1H, p.l1W, p.padList, static_cast<FmatrixMode>(p.fMatrixCtrl));
  if (Config.isSetPadding) SetLoadDataPaddingValue(p.padValue);
  const uint16_t part[] = {p.kExtension, p.mExtension, p.kStartPt, p.mStartPt};
  const uint8_t window[8] = {p.strideW, p.strideH,         p.filterW,
                             p.filterH, p.dilationFilterW, p.dilationFilterH};
  LoadData3DParamsV2Pro packed(p.channelSize, p.enTranspose, p.enSmallK, p.filterSizeW,
                               p.filterSizeH, p.fMatrixCtrl, 0, 0);
  std::memcpy(&packed.extConfig, part, sizeof part);
  std::memcpy(&packed.filterConfig, window, sizeof window);
  LoadData(target, source, packed);
}

}  // namespace AscendC
