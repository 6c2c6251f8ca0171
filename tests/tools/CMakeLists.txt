wavefeed_add_host_test(command_test describe_test.cc extract_test.cc lists_test.cc outputs_test.cc
                       pack_ffmpeg_test.cc pack_runs_test.cc pack_test.cc profile_test.cc
                       show_test.cc ${PROJECT_SOURCE_DIR}/tools/cli/diagnosis.cc)
find_package(PNG REQUIRED)
target_link_libraries(command_test PRIVATE PNG::PNG)
set(commands WAVEFEED_COMMAND="$<TARGET_FILE:wavefeed_cli>"
             WAVEFEED_EMULATED_COMMAND="$<TARGET_FILE:wavefeed_cli_emulated>")
target_compile_definitions(command_test PRIVATE ${commands})
add_dependencies(command_test wavefeed_cli wavefeed_cli_emulated)

set(WAVEFEED_TORCH_DIR "" CACHE PATH "Python's torch package, to test the libtorch example with")
if(NOT WAVEFEED_SANITIZE)  # The examples do not link a sanitizer's runtime.
  wavefeed_add_host_test(package_test package_test.cc)
  set(toolchain "-G '${CMAKE_GENERATOR}' -DCMAKE_CXX_COMPILER='${CMAKE_CXX_COMPILER}'")
  if(WAVEFEED_HAS_CUDA)
    string(APPEND toolchain " -DCUDAToolkit_ROOT='${CUDAToolkit_BIN_DIR}/..'")
  endif()
  target_compile_definitions(package_test PRIVATE ${commands}
    WAVEFEED_BINARY_DIR="${PROJECT_BINARY_DIR}"
    WAVEFEED_CMAKE="${CMAKE_COMMAND}"
    WAVEFEED_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    WAVEFEED_TOOLCHAIN="${toolchain}"
    WAVEFEED_TORCH_DIR="${WAVEFEED_TORCH_DIR}")
  add_dependencies(package_test wavefeed wavefeed_cli)
endif()
