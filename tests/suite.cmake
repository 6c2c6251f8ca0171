# The tests of Pipeline and its stages. They are compiled once and linked twice: pipeline_test runs
# on the CPU and on a real GPU, and pipeline_emulated_test on emulated CUDA.

# Built like wavefeed_test_support. It calls the library, so it must come before it in a link.
add_library(wavefeed_harness STATIC
  reference/chain.cc
  reference/features.cc
  reference/hotwords.cc
  reference/postprocess.cc
  reference/waveform.cc
  support/inputs.cc
  support/loading.cc
  support/output.cc
  support/suite.cc
)
target_link_libraries(wavefeed_harness PUBLIC wavefeed_test_support)
target_compile_options(wavefeed_harness PRIVATE -O2 -fno-sanitize=all)

add_library(wavefeed_suite OBJECT
  host/padded_test.cc
  host/pieces_test.cc
  host/pipeline_determinism_test.cc
  host/pipeline_errors_test.cc
  host/pipeline_golden_test.cc
  host/pipeline_property_test.cc
  host/pipeline_test.cc
  kernels/band_limit_test.cc
  kernels/drop_chunks_test.cc
  kernels/features_test.cc
  kernels/gain_test.cc
  kernels/hotwords_test.cc
  kernels/logmel_test.cc
  kernels/noise_test.cc
  kernels/normalize_waveform_test.cc
  kernels/postprocess_test.cc
  kernels/resample_test.cc
  kernels/reverb_test.cc
)
target_link_libraries(wavefeed_suite PUBLIC wavefeed_harness GTest::gtest_main)
target_compile_options(wavefeed_suite PUBLIC ${test_body_options})
wavefeed_precompile(wavefeed_suite <gtest/gtest.h>)

add_library(wavefeed_native_backend STATIC support/backend.cc)
target_link_libraries(wavefeed_native_backend PUBLIC wavefeed wavefeed_internal)
if(WAVEFEED_HAS_CUDA)
  target_link_libraries(wavefeed_native_backend PRIVATE CUDA::cudart_static)
  target_compile_definitions(wavefeed_native_backend PRIVATE WAVEFEED_TEST_CUDA)
endif()

add_library(wavefeed_emulated_backend STATIC support/backend.cc)
target_link_libraries(wavefeed_emulated_backend PUBLIC
  wavefeed_emulated wavefeed_emulator wavefeed_internal)
target_compile_definitions(wavefeed_emulated_backend PRIVATE WAVEFEED_TEST_CUDA WAVEFEED_TEST_EMULATED)

add_executable(pipeline_test host/pipeline_draws_test.cc reference/reference_test.cc)
target_link_libraries(pipeline_test PRIVATE wavefeed_suite wavefeed_harness wavefeed_native_backend)

add_executable(pipeline_emulated_test
  host/pipeline_budget_test.cc host/pipeline_devices_test.cc host/pipeline_streams_test.cc
  host/stages_test.cc)
target_link_libraries(pipeline_emulated_test PRIVATE
  wavefeed_suite wavefeed_harness wavefeed_emulated_backend)

# These call a kernel themselves, so they need a CUDA back end to link.
add_library(wavefeed_flac_suite OBJECT host/audio/flac_encoder.cc kernels/flac_test.cc)
target_link_libraries(wavefeed_flac_suite PUBLIC wavefeed_harness PkgConfig::FLAC)
target_compile_options(wavefeed_flac_suite PRIVATE ${test_body_options})
target_link_libraries(pipeline_emulated_test PRIVATE wavefeed_flac_suite)
if(WAVEFEED_HAS_CUDA)
  target_link_libraries(pipeline_test PRIVATE wavefeed_flac_suite)
endif()

if(WAVEFEED_SANITIZE STREQUAL "thread")
  # TSan slows the emulator some 25 times. These reach every kernel, and all that uses host threads.
  string(JOIN ":" filter
    Resample.EachUtterance* Resample.Ratios* Speed.* Reverb.ABatch* Reverb.Edge* Noise.Edge*
    Mix.Every* Fbank.* Mfcc.* Whisper.* Cmvn.*Widths* Cmvn.Statistics* SpecAugment.Every*
    Cast.Rounds* FlacKernel.Real* Rows.* Hotwords.Collates* BadInput.* *Thread* *Concurrent*)
  set(emulated_filter ${filter})
else()
  set(filter *)
  set(emulated_filter -GoldenFiles.*:RealSox.*)  # They are slow and use no GPU: once is enough.
endif()
add_test(NAME pipeline_test COMMAND pipeline_test --gtest_filter=${filter})
add_test(NAME pipeline_emulated_test
         COMMAND pipeline_emulated_test --gtest_filter=${emulated_filter})
