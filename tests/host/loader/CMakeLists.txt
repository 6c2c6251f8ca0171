# Like the pipeline's suite, these are compiled once and linked twice.
add_library(wavefeed_loader_suite OBJECT
  loader_flac_test.cc loader_growth_test.cc loader_property_test.cc loader_test.cc
  loader_trouble_test.cc output_length_test.cc ../../support/watched_disk.cc)
target_link_libraries(wavefeed_loader_suite PUBLIC wavefeed_harness GTest::gtest_main)
target_compile_options(wavefeed_loader_suite PUBLIC ${test_body_options})
target_link_options(wavefeed_loader_suite PUBLIC -Wl,--wrap=pread)

add_executable(loader_test loader_guard_test.cc)
target_link_libraries(loader_test PRIVATE
  wavefeed_loader_suite wavefeed_harness wavefeed_native_backend)
add_test(NAME loader_test COMMAND loader_test)

add_executable(loader_emulated_test loader_streams_test.cc)
target_link_libraries(loader_emulated_test PRIVATE
  wavefeed_loader_suite wavefeed_harness wavefeed_emulated_backend)
set(filter *)
if(WAVEFEED_SANITIZE STREQUAL "thread")
  # These are slow here, and are about sizes and counts: their threads do what the others' do.
  string(JOIN ":" filter -*TakesAtMost* BadRows.Above* BadRows.AWild* BadRows.DoNot* BadRows.InEval*
                         BadRows.Leave* BadRows.Lengths* BadRows.That*)
endif()
add_test(NAME loader_emulated_test COMMAND loader_emulated_test --gtest_filter=${filter})
