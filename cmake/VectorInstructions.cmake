# One file is built for AVX2, and is used only on processors that have it (isa/values/simd.h).

include(CheckCXXCompilerFlag)
check_cxx_compiler_flag("-Werror -mavx2" TILECAST_COMPILER_HAS_AVX2)
if(TILECAST_COMPILER_HAS_AVX2)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/isa/values/simd_avx2.cpp
                              PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
endif()
